"""Running kilnd from tests. The `start_daemon` fixture is the usual way to get one."""

import json
import os
import re
import signal
import socket
import struct
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

from support import BUILD


def wait_until(condition, seconds=60, pause=0.005):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause)
    return value


def connect(path):
    peer = socket.socket(socket.AF_UNIX)
    peer.settimeout(60)
    try:
        peer.connect(str(path))
    except OSError:
        peer.close()
        raise
    return peer


def read_exactly(peer, size):
    """Returns fewer bytes only at the end of the stream."""
    data = bytearray()
    while len(data) < size and (chunk := peer.recv(min(size - len(data), 1 << 20))):
        data += chunk
    return bytes(data)


class Daemon:
    """A kilnd with a folder, a socket and a loopback port of its own."""

    def __init__(self, *flags, http=False, config=None, program="kilnd", **options):
        # A socket's path may have 107 bytes, which pytest's own folders can pass.
        self._folder = tempfile.TemporaryDirectory(prefix="kiln-")
        self.folder = Path(self._folder.name)
        self.socket = self.folder / "kilnd.sock"
        self.pipelines = self.folder / "pipelines"
        self.pipelines.mkdir()
        self.log_path = self.folder / "log"
        self.flags = ["--socket", self.socket, "--pipelines", self.pipelines]
        self.flags += ["--state", self.folder / "state", "--threads", 2]
        if http:
            self.flags += ["--http", "127.0.0.1:0"]
        if config is not None:
            (self.folder / "kilnd.conf").write_text(config)
            self.flags += ["--config", self.folder / "kilnd.conf"]
        self.flags += flags
        self.program = program
        self.options = options
        self.process = None

    def start(self):
        """Starts it, or starts it again, and waits until it serves."""
        with self.log_path.open("wb") as log:
            command = [BUILD / self.program, *map(str, self.flags)]
            self.process = subprocess.Popen(command, stderr=log, **self.options)
        wait_until(lambda: self.process.poll() is not None or "kilnd: ready\n" in self.log)
        assert self.process.poll() is None, self.log
        return self

    def stop(self):
        """Sends SIGTERM, and checks for a clean exit, which a sanitizer's report would spoil."""
        self.process.terminate()
        self.wait()

    def wait(self):
        assert self.process.wait(120) == 0, self.log
        self.process = None

    def kill(self):
        self.process.kill()
        assert self.process.wait() == -signal.SIGKILL, self.log
        self.process = None

    def close(self):
        try:
            if self.process:
                self.stop()
        finally:
            if self.process:
                self.process.kill()
                self.process.wait()
            self._folder.cleanup()

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    @property
    def url(self):
        return re.search(r"serving (http://\S+)/", self.log)[1]

    def request(self, path, body=None, headers=None, method=None):
        """Returns an HTTP response's status and body."""
        request = urllib.request.Request(self.url + path, body, headers or {}, method=method)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(request, timeout=60) as response:
                return response.status, response.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    def metric(self, name):
        """The sum of a metric's samples; `name` may end with the labels to match."""
        text = self.request("/metrics")[1].decode()
        values = re.findall(rf"^{re.escape(name)}(?:{{.*}})? (\S+)$", text, re.MULTILINE)
        assert values, f"no metric {name}"
        return sum(map(float, values))

    def command(self, name, **body):
        """Sends a control command, and returns its reply."""
        texts = {3: name.encode() + b"\0", 4: json.dumps(body).encode() + b"\0"}
        fields = b"".join(struct.pack("<II", tag, len(t)) + t for tag, t in texts.items())
        with connect(self.socket) as peer:
            peer.sendall(struct.pack("<HHIQ4sI", 1, 0, 8, 0, b"KILN", 1))
            peer.sendall(struct.pack("<HHIQ", 5, 0, len(fields), 0) + fields)
            kind, size = struct.unpack("<24xH2xI8x", read_exactly(peer, 40))
            answer = read_exactly(peer, size)
        assert kind == 4, answer
        return json.loads(answer[8:-1])

    def status(self):
        return self.command("status")

    def usage(self):
        """Its descriptors, its mappings, and its resident memory in bytes."""
        proc = Path(f"/proc/{self.process.pid}")
        resident = int((proc / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        mappings = len((proc / "maps").read_text().splitlines())
        return len(list((proc / "fd").iterdir())), mappings, resident
