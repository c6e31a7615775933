"""A bare client, written from docs/protocol.md, that can also break its rules."""

import fcntl
import mmap
import os
import socket
import struct
from collections import namedtuple

from daemons import connect, read_exactly

HELLO, GOODBYE, ERROR, DONE, COMMAND, OPEN, UPDATE, STREAM = range(1, 9)
NEED_FILE, SHARE, UNSHARE, FRAME, RESULT, DROPPED, NEXT = range(9, 16)
CODE, MESSAGE, NAME, JSON, TEXT, POLICY, IN_FLIGHT, LABEL, DAEMON_READS = range(1, 10)
PARAM, VALUE, PATH, DATA, SHAPE = range(10, 15)
E_FRAME, E_NOT_FOUND, E_DENIED, E_LIMIT, E_BUSY, E_PROTOCOL = range(4, 10)
GRAY8 = bytes([0, 0, 1, 1, 0, 0, 0, 0])

ADD = "param step = 1\ninput f\noutput o(x, y, c) = u8((f(x, y, c) + step) % 256)\n"

Result = namedtuple("Result", "sequence timestamp dropped code text pixels")


def field(tag, value):
    if isinstance(value, int):
        value = struct.pack("<I", value)
    elif not isinstance(value, bytes):
        value = os.fsencode(value) + b"\0"
    return struct.pack("<II", tag, len(value)) + value


def fields(body):
    found = {}
    while body:
        tag, size = struct.unpack_from("<II", body)
        found.setdefault(tag, body[8 : 8 + size])
        body = body[8 + size :]
    return found


def error_of(body):
    found = fields(body)
    return int.from_bytes(found[CODE], "little"), found[MESSAGE][:-1].decode()


def message(kind, body=b"", payload=b""):
    return struct.pack("<HHIQ", kind, 0, len(body), len(payload)) + body + payload


def plane(width, height, stride=None, buffer=0, offset=0, format=GRAY8):
    """A frame of one plane."""
    return format + struct.pack("<iiIIQ32x", width, height, buffer, stride or width, offset)


def request(source, payload=b"", result=b"", sequence=0, timestamp=0):
    head = struct.pack("<QqII", sequence, timestamp, 1, len(result) // 64)
    return message(FRAME, head + source + result, payload)


def memfd(size, seals=fcntl.F_SEAL_SHRINK):
    """Returns a file, and its mapping."""
    file = open(os.memfd_create("test", os.MFD_ALLOW_SEALING), "r+b")  # noqa: SIM115
    file.truncate(size)
    fcntl.fcntl(file, fcntl.F_ADD_SEALS, seals)
    access = mmap.ACCESS_READ if seals & fcntl.F_SEAL_WRITE else mmap.ACCESS_WRITE
    return file, mmap.mmap(file.fileno(), size, access=access)


class Client:
    def __init__(self, daemon, pipeline=None, extra=b""):
        self.peer = connect(daemon.socket)
        assert self.call(HELLO, b"KILN\1\0\0\0") == (HELLO, b"KILN\1\0\0\0")
        if pipeline:
            kind, self.description = self.call(OPEN, field(NAME, pipeline) + extra)
            assert kind == STREAM, self.description

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.peer.close()

    def send(self, data):
        self.peer.sendall(data)

    def read(self):
        kind, _, body, payload = struct.unpack("<HHIQ", read_exactly(self.peer, 16))
        return kind, read_exactly(self.peer, body), read_exactly(self.peer, payload)

    def call(self, kind, body=b""):
        self.send(message(kind, body))
        return self.read()[:2]

    def share(self, identity, file, size):
        """Returns None, or the error."""
        offer = message(SHARE, struct.pack("<I4xQ", identity, size))
        socket.send_fds(self.peer, [offer], [file.fileno()])
        kind, body, _ = self.read()
        return None if kind == DONE else error_of(body)

    def result(self):
        kind, body, payload = self.read()
        assert kind == RESULT, body
        sequence, timestamp, dropped, code = struct.unpack_from("<QqQ20xI", body)
        text = body[56:-1].decode() if code else ""
        return Result(sequence, timestamp, dropped, code, text, payload)

    def run(self, *args, **options):
        self.send(request(*args, **options))
        return self.result()

    def goodbye(self):
        kind, body, _ = self.read()
        assert kind == GOODBYE
        return error_of(body)


def assert_serves(daemon):
    with Client(daemon, "add.kiln", field(TEXT, ADD)) as client:
        assert client.run(plane(2, 1), bytes([7, 255])).pixels == bytes([8, 0])
