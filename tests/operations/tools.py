"""Running other programs."""

import os
import subprocess

from support import BUILD, ROOT

TOKEN = "a-token-for-these-tests"


def run(*command, status=0, **options):
    """Checks the exit status, and returns all that the command printed."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "timeout": 600, **options}
    done = subprocess.run(list(map(str, command)), text=True, check=False, **options)
    assert done.returncode == status, done.stdout
    return done.stdout


def make(*words):
    environment = {name: os.environ[name] for name in os.environ if not name.startswith("MAKE")}
    build = f"BUILD={os.path.relpath(BUILD, ROOT)}"
    return run("make", "-s", "-C", ROOT, build, *words, env=environment)
