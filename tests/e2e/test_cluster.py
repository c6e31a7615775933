"""Daemons that share jobs through a real nats-server on loopback."""

import contextlib
import json
import re
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from batches import Site, assert_inverted, counts, files_in, picture, pictures
from daemons import wait_until
from nats_credentials import ACCOUNT, Key, credentials, server_configuration
from support import ROOT


class Server:
    def __init__(self, folder, flags):
        self.store, self.log, self.flags = folder / "nats", folder / "nats.log", flags
        self.port = -1

    def start(self):
        """The first start picks a free port, and later ones use it again."""
        command = [ROOT / "build/nats/nats-server", "-js", "-sd", self.store, *self.flags]
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [*command, "-a", "127.0.0.1", "-p", str(self.port)], stderr=log
            )
        wait_until(lambda: self.process.poll() is not None or "is ready" in self.log.read_text())
        self.port = int(re.search(r"client connections on \S+:(\d+)", self.log.read_text())[1])

    def stored(self, topic):
        """How many messages a stream holds, asked in NATS's own protocol."""
        with socket.create_connection(("127.0.0.1", self.port), 60) as peer:
            ask = f"CONNECT {{}}\r\nSUB in 1\r\nPUB $JS.API.STREAM.INFO.kiln-{topic} in 0\r\n\r\n"
            peer.sendall(ask.encode())
            line = next(line for line in peer.makefile() if line.startswith("{"))
            return json.loads(line)["state"]["messages"]

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def start_server(tmp_path):
    with contextlib.ExitStack() as stack:

        def start(*flags):
            server = Server(tmp_path, flags)
            stack.callback(server.kill)
            server.start()
            return server

        yield start


@pytest.fixture
def join(start_daemon, tmp_path):
    """Starts a daemon of the cluster. It waits at each file that ends in HOLD, until released."""
    sites = []

    def start(server, *flags, root="root", url="nats://127.0.0.1", connects=True):
        flags = ["--nats", f"{url}:{server.port}", "--nats-lease-seconds", 2, *flags]
        site = Site(start_daemon, tmp_path / root, *flags, faults=True)
        site.switch("hold")
        sites.append(site)
        wait_until(lambda: not connects or status(site)["nats_connected"])
        return site

    yield start
    release(*sites)


def status(site):
    return site.daemon.status()["jobs"]


def release(*sites):
    for site in sites:
        (site.faults / "hold").unlink(missing_ok=True)


def test_a_job_survives_a_worker_the_server_and_its_daemon(start_server, join):
    server = start_server()
    home, doomed, other = join(server), join(server), join(server, "--interpret")
    # A table too large for one message travels with the job, from outside the root.
    table = np.zeros((5000, 256), np.uint8)
    table[-1] = np.arange(256)[::-1]
    np.save(home.root.parent / "table.npy", table)
    (home.root.parent / "spec.kiln").write_text(
        'input f: rgb8\nt = table("table.npy")\noutput o(x, y, c) = t[4999, f(x, y, c)]\n'
    )
    inputs = pictures(home.root / "in", 150, tail=b"HOLD")
    (home.root / "in/bad.png").write_text("no picture")
    job_id = home.submit("../spec.kiln", "in", "-o", "out")
    for site in (home, doomed, other):
        site.wait_until_held()
    wait_until(lambda: server.stored("work") > 70)

    doomed.daemon.kill()
    server.kill()
    wait_until(lambda: not status(home)["nats_connected"])
    home.daemon.kill()
    server.start()
    release(other)
    wait_until(lambda: status(other)["files_done"] > 100)

    release(home)
    home.daemon.start()
    job = home.wait(job_id)
    assert counts(job) == ("failed", 151, 150, 1)
    assert "is not a JPEG" in job["failures"][0]["reason"]
    assert_inverted(home.root / "out", inputs)
    assert status(home)["files_done"] < 140  # what was done in its absence is not done again


def test_the_files_of_a_dead_worker_go_to_another(start_server, join):
    server = start_server()
    home, doomed = join(server), join(server)
    inputs = pictures(home.root / "in", 20, tail=b"HOLD")
    job_id = home.submit()
    doomed.wait_until_held()
    doomed.daemon.kill()
    release(home)
    assert counts(home.wait(job_id)) == ("done", 20, 20, 0)
    assert_inverted(home.root / "out", inputs)


@pytest.mark.parametrize("comes_back", [False, True])
def test_a_job_ends_when_the_server_has_lost_it(start_server, join, comes_back):
    server = start_server()
    home, other = join(server), join(server)
    inputs = pictures(home.root / "in", 40, tail=b"HOLD")
    job_id = home.submit()
    other.wait_until_held()
    server.kill()
    if comes_back:
        shutil.rmtree(server.store)
        server.start()
    release(home, other)
    assert counts(home.wait(job_id)) == ("done", 40, 40, 0)
    other.daemon.stop()
    assert_inverted(home.root / "out", inputs)


def test_a_daemon_that_does_not_see_the_files_fails_none(start_server, join):
    server = start_server()
    home, stranger = join(server), join(server, root="elsewhere")
    inputs = pictures(home.root / "in", 10, tail=b"HOLD")
    job_id = home.submit()
    wait_until(lambda: "leaving work to other daemons" in stranger.daemon.log)
    release(home)
    assert counts(home.wait(job_id)) == ("done", 10, 10, 0)
    assert_inverted(home.root / "out", inputs)


def test_cancel_withdraws_the_work(start_server, join):
    server = start_server()
    home, other = join(server), join(server)
    inputs = pictures(home.root / "in", 60, tail=b"HOLD")
    job_id = home.submit()
    other.wait_until_held()
    wait_until(lambda: server.stored("work") > 50)
    with ThreadPoolExecutor() as pool:
        cancelled = pool.submit(home.kiln, "cancel", job_id)
        wait_until(lambda: server.stored("work") + server.stored("ticket") == 0)
        release(home, other)
        cancelled.result()
    wait_until(lambda: status(other)["busy_workers"] == 0)
    assert len(files_in(home.root / "out")) < 10
    home.kiln("retry", job_id, "--wait")
    other.daemon.stop()
    assert_inverted(home.root / "out", inputs)


def test_an_idle_daemon_notices_a_server_that_hangs(start_server, join):
    server = start_server()
    site = join(server)
    server.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: not status(site)["nats_connected"], pause=0.1)
    server.process.send_signal(signal.SIGCONT)
    wait_until(lambda: status(site)["nats_connected"])


def test_credentials_and_tls_reach_the_library(start_server, join, tmp_path, monkeypatch):
    # libnats ends a TLS session while its own thread still reads it.
    (tmp_path / "races").write_text("race:libssl.so\nrace:libcrypto.so\n")
    monkeypatch.setenv("TSAN_OPTIONS", f"suppressions={tmp_path / 'races'}", prepend=":")
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    make = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    )
    make += " -addext subjectAltName=DNS:localhost,IP:127.0.0.1"
    subprocess.run([*make.split(), "-out", certificate, "-keyout", key], check=True)
    tls = ["--tlsverify", "--tlscert", certificate, "--tlskey", key, "--tlscacert", certificate]
    server = start_server("--user", "kiln", "--pass", "hunter2", *tls)
    own = ["--nats-certificate", certificate, "--nats-key", key]
    flags = ["--nats-ca", certificate, *own]
    trusted = join(server, *flags, url="tls://kiln:hunter2@localhost")
    wrong = join(server, *flags, url="tls://kiln:hunter3@localhost", connects=False)
    wary = join(server, *own, url="tls://kiln:hunter2@localhost", connects=False)
    wait_until(lambda: "authorization violation" in wrong.daemon.log.lower())
    wait_until(lambda: "SSL" in wary.daemon.log)
    assert not status(wrong)["nats_connected"] and not status(wary)["nats_connected"]
    assert all("hunter" not in site.daemon.log for site in (trusted, wrong, wary))

    inputs = {"a.png": picture(wrong.root / "in/a.png")}
    wrong.run()
    assert_inverted(wrong.root / "out", inputs)


def test_daemons_share_a_job_with_creds_files(start_server, join, tmp_path):
    account, unknown = Key(tmp_path, ACCOUNT), Key(tmp_path, ACCOUNT)
    server = start_server("-c", server_configuration(tmp_path, account))
    home, other = (
        join(server, "--nats-credentials", credentials(tmp_path, account)) for _ in range(2)
    )
    stranger = join(server, "--nats-credentials", credentials(tmp_path, unknown), connects=False)
    wait_until(lambda: "authorization violation" in stranger.daemon.log.lower())
    assert not status(stranger)["nats_connected"]

    inputs = pictures(home.root / "in", 20, tail=b"HOLD")
    job_id = home.submit()
    other.wait_until_held()
    release(home, other)
    assert counts(home.wait(job_id)) == ("done", 20, 20, 0)
    assert_inverted(home.root / "out", inputs)
    assert status(other)["files_done"] > 0
