"""The systemd units, and whether the daemon lives within their sandbox."""

import functools
import grp
import os
import re
import signal
import subprocess

from daemons import connect, read_exactly, wait_until
from PIL import Image
from support import BUILD, ROOT, kiln, noise
from tools import TOKEN, run

UNIT = (ROOT / "systemd/kilnd.service").read_text()


def test_systemd_accepts_the_units(prefix, tmp_path):
    environment = {**os.environ, "XDG_RUNTIME_DIR": str(tmp_path)}
    for scope in ("system", "user"):
        units = sorted((prefix / "lib/systemd" / scope).iterdir())
        assert [unit.name for unit in units] == ["kilnd.service", "kilnd.socket"]
        flags = [f"--{scope}", "--recursive-errors=no", "--man=no"]
        assert run("systemd-analyze", "verify", *flags, *units, env=environment) == ""
    run("systemd-sysusers", "--dry-run", f"--root={tmp_path}", prefix / "lib/sysusers.d/kiln.conf")


def test_the_service_scores_at_most_two(prefix):
    unit = prefix / "lib/systemd/system/kilnd.service"
    report = run("systemd-analyze", "security", "--offline=true", unit)
    assert float(re.search(r"Overall exposure level .*: ([\d.]+)", report)[1]) <= 2.0


def test_systemds_own_activator_starts_it(daemon):
    command = ["systemd-socket-activate", "--listen", daemon.socket, BUILD / "kilnd"]
    with daemon.log_path.open("wb") as log:
        daemon.process = subprocess.Popen([*command, "--cache", daemon.folder / "c"], stderr=log)
    wait_until(lambda: "Listening on" in daemon.log)
    assert daemon.status()["pid"] == daemon.process.pid


@functools.cache
def calls_in(name):
    if not name.startswith("@"):
        return {name}
    listing = run("systemd-analyze", "syscall-filter", name)
    return set().union(*map(calls_in, re.findall(r"^ +([@\w-]+)$", listing, re.MULTILINE)))


def allowed_calls():
    """An allow list, as systemd builds one: each later line adds to it, or with ~ takes away."""
    allowed = calls_in("@default")
    for takes_away, names in re.findall(r"^SystemCallFilter=(~?)(.*)", UNIT, re.MULTILINE):
        calls = set().union(*map(calls_in, names.split()))
        allowed = allowed - calls if takes_away else allowed | calls
    return allowed


def use_everything(daemon):
    """Compiles, and runs a stream, a feed, a job, an upload, a reload and a scrape."""
    for kind in ("png", "jpg", "tif"):
        Image.fromarray(noise((40, 50, 3))).save(daemon.root / f"in.{kind}")
    inputs, where = sorted(daemon.root.iterdir()), ["--socket", daemon.socket]
    with connect(daemon.folder / "out") as reader, connect(daemon.folder / "in") as camera:
        wait_until(lambda: daemon.status()["feeds"][0]["readers"])
        camera.sendall(b"YUV4MPEG2 W8 H8 F30:1 Cmono\nFRAME\n" + bytes(64))
        assert read_exactly(reader, 9) == b"YUV4MPEG2"
        kiln("bench", "soften", inputs[0], *where)
        kiln("submit", "soften", *inputs, "-o", daemon.root / "a/b", "--wait", *where)
    headers = {"Authorization": f"Bearer {TOKEN}"}
    assert daemon.request("/v1/pipelines/soften/run", inputs[0].read_bytes(), headers)[0] == 200
    (daemon.pipelines / "new.kiln").write_text("input f\noutput o = f\n")
    os.kill(daemon.status()["pid"], signal.SIGHUP)
    wait_until(lambda: "new" in [one["name"] for one in daemon.status()["pipelines"]])
    assert daemon.metric("kiln_compiles_total") > 0


def test_the_daemon_and_its_compiler_keep_within_the_filter(daemon):
    (daemon.folder / "kilnd.conf").write_text(
        f"socket-group = {grp.getgrgid(os.getgid()).gr_name}\n"
        "[feed a]\npipeline = soften\ninput = in\noutput = out\n"
    )
    trace = daemon.folder / "trace"
    # RestrictSUIDSGID= answers openat2 in this way.
    command = ["strace", "-f", "-o", trace, "-e", "inject=openat2:error=ENOSYS", BUILD / "kilnd"]
    command += [*map(str, daemon.flags), "--config", daemon.folder / "kilnd.conf"]
    notices = {"NOTIFY_SOCKET": str(daemon.folder / "nobody"), "WATCHDOG_USEC": "1000000"}
    with daemon.log_path.open("wb") as log:
        daemon.process = subprocess.Popen(command, stderr=log, env={**os.environ, **notices})
    wait_until(lambda: "kilnd: ready" in daemon.log)
    try:
        use_everything(daemon)
    finally:
        os.kill(daemon.status()["pid"], signal.SIGTERM)
    daemon.wait()

    text = trace.read_text(errors="replace")
    made = set(re.findall(r"^\d+ +(\w+)\(", text, re.MULTILINE))
    assert "kiln-llvm" in text and {"memfd_create", "openat2", "setpriority"} <= made
    assert made - allowed_calls() == set()
    families = re.search(r"^RestrictAddressFamilies=(.*)", UNIT, re.MULTILINE)[1].split()
    assert set(re.findall(r"socket\((\w+)", text)) <= set(families)
    assert not re.search(r"PROT_WRITE\|PROT_EXEC|CLONE_NEW|SCHED_(FIFO|RR)|S_IS[UG]ID", text)
