"""A connection that any number of threads send on and wait on."""

import array
import contextlib
import os
import select
import socket
import threading
import time
from collections import deque
from collections.abc import Generator, Sequence

import numpy as np

from . import _wire as wire
from ._errors import DeniedError, DisconnectedError, Error, ProtocolError, from_code
from ._wire import Message, Tag, Type

_LOST = "the connection to the daemon was lost: it has stopped or restarted; open the stream again"
_GREETING_SECONDS = 30
_SOCKET_BYTES = 1 << 19


def _error_of(message: Message, otherwise: type[Error]) -> Error:
    found = dict(wire.fields(message.body))
    return from_code(wire.number(found[Tag.CODE]), wire.text(found[Tag.MESSAGE]), otherwise)


def _connect(path: str) -> socket.socket:
    peer = socket.socket(socket.AF_UNIX)
    try:
        peer.connect(path)
    except OSError as error:
        peer.close()
        if isinstance(error, PermissionError):
            raise DeniedError(f"cannot connect to {path}: {error.strerror}") from None
        is_absent = isinstance(error, FileNotFoundError | ConnectionRefusedError)
        cause = "no daemon is listening there; is kilnd running?" if is_absent else error
        raise DisconnectedError(f"cannot connect to {path}: {cause}") from None
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BYTES)
    peer.setblocking(False)
    return peer


class Channel:
    def __init__(self, path: str) -> None:
        self._socket = _connect(path)
        self._sending = threading.Lock()
        self._calling = threading.Lock()
        # One waiter at a time reads, for all of them.
        self._changed = threading.Condition()
        self._is_being_read = False
        self._reader = self._read_messages()
        self._failure: Error | None = None
        self.results: deque[Message] = deque()
        self._answers: deque[Message] = deque()
        try:
            answer = self.call(Type.HELLO, wire.GREETING, timeout=_GREETING_SECONDS)
            if answer.body != wire.GREETING:
                raise ProtocolError("the daemon speaks another version of the protocol")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.fail(DisconnectedError("the stream is closed"))
        with self._sending, self._changed:
            self._changed.wait_for(lambda: not self._is_being_read)
            self._reader.close()
            self._socket.close()

    def fail(self, error: Error) -> None:
        """Ends the connection, and wakes every thread that waits on it."""
        self._failure = self._failure or error
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    @property
    def is_connected(self) -> bool:
        return self._failure is None

    def check(self) -> None:
        if self._failure:
            raise type(self._failure)(*self._failure.args)

    def _fill(self, view: memoryview) -> Generator[None, None, None]:
        while view:
            try:
                count = self._socket.recv_into(view)
            except BlockingIOError:
                yield
                continue
            if not count:
                raise ConnectionResetError
            view = view[count:]

    def _read_messages(self) -> Generator[Message | None, None, None]:
        """Yields each whole message, and None whenever the socket runs dry."""
        header = bytearray(wire.HEADER.size)
        while True:
            yield from self._fill(memoryview(header))
            kind, flags, body_size, payload_size = wire.HEADER.unpack(header)
            if flags or body_size > wire.MAX_BODY:
                raise ProtocolError("what answers on this socket is not Kiln's daemon")
            body, payload = bytearray(body_size), np.empty(payload_size, np.uint8)
            yield from self._fill(memoryview(body))
            yield from self._fill(payload.data)
            yield Message(kind, bytes(body), payload)

    def _poll(self, events: int, seconds: float | None) -> bool:
        poller = select.poll()
        poller.register(self._socket, events)
        return bool(poller.poll(None if seconds is None else max(seconds, 0) * 1000))

    def _read(self, deadline: float | None) -> bool:
        """Queues one message, or notes a failure. Returns False if the time is up first."""
        try:
            while (message := next(self._reader)) is None:
                if not self._poll(select.POLLIN, deadline and deadline - time.monotonic()):
                    return False
        except ProtocolError as error:
            self.fail(error)
        except (ConnectionError, StopIteration):
            self.fail(DisconnectedError(_LOST))
        else:
            if message.type == Type.GOODBYE:
                self.fail(_error_of(message, DisconnectedError))
            elif message.type in (Type.RESULT, Type.DROPPED):
                self.results.append(message)
            else:
                self._answers.append(message)
        return True

    def _read_in_turn(self, deadline: float | None) -> bool:
        """With the condition held: reads, or waits for the thread that does."""
        if self._is_being_read:
            return self._changed.wait(deadline and deadline - time.monotonic())
        self._is_being_read = True
        self._changed.release()
        try:
            return self._read(deadline)
        finally:
            self._changed.acquire()
            self._is_being_read = False
            self._changed.notify_all()

    def take(self, queue: deque[Message], timeout: float | None) -> Message | None:
        deadline = None if timeout is None else time.monotonic() + timeout
        with self._changed:
            while not queue:
                self.check()
                if not self._read_in_turn(deadline):
                    break
            return queue.popleft() if queue else None

    def read_available(self) -> None:
        with self._changed:
            while self.is_connected and self._read_in_turn(time.monotonic()):
                pass

    def _send_views(self, views: list[memoryview], fd: int | None) -> None:
        rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [fd or 0]))]
        while views:
            self.check()
            try:
                sent = self._socket.sendmsg(
                    views, [] if fd is None else rights, socket.MSG_NOSIGNAL
                )
            except BlockingIOError:
                self.read_available()  # the daemon may be waiting for us to read
                self._poll(select.POLLOUT, 0.05)
                continue
            fd = None
            while views and sent >= len(views[0]):
                sent -= len(views.pop(0))
            if views:
                views[0] = views[0][sent:]

    def send(
        self, kind: int, body: bytes, payload: Sequence[memoryview] = (), fd: int | None = None
    ) -> None:
        header = wire.HEADER.pack(kind, 0, len(body), sum(map(len, payload)))
        with self._sending:
            try:
                self._send_views([memoryview(header + body), *payload], fd)
                return
            except ConnectionError:
                self.read_available()  # it may have said why
                self.fail(DisconnectedError(_LOST))
            except BaseException:
                self.fail(DisconnectedError("a message was interrupted; open the stream again"))
                raise
        self.check()

    def call(
        self, kind: int, body: bytes, fd: int | None = None, timeout: float | None = None
    ) -> Message:
        with self._calling:
            try:
                self.send(kind, body, fd=fd)
                answer = self.take(self._answers, timeout)
            except BaseException:
                self.fail(DisconnectedError("a call was interrupted; open the stream again"))
                raise
        if answer is None:
            raise DisconnectedError("the daemon does not answer")
        if answer.type == Type.ERROR:
            raise _error_of(answer, Error)
        return answer


def default_socket() -> str:
    if named := os.environ.get("KILN_SOCKET"):
        return named
    system, folder = "/run/kiln/kilnd.sock", os.environ.get("XDG_RUNTIME_DIR", "")
    own = f"{folder}/kiln/kilnd.sock"
    prefers_own = folder.startswith("/") and (os.path.exists(own) or not os.path.exists(system))
    return own if prefers_own else system
