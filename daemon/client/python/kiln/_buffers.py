"""Memory that the daemon maps too."""

import fcntl
import itertools
import mmap
import os
import weakref
from collections import deque

import numpy as np

from . import _wire as wire
from ._channel import Channel
from ._wire import Array, Type


def _address(pixels: Array) -> int:
    return int(pixels.__array_interface__["data"][0])


class Buffers:
    """A buffer is shared for as long as any array views it."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._ids = itertools.count(1)
        self._places: dict[int, tuple[int, int]] = {}
        # A finalizer may run in the middle of a send, so it only leaves a note.
        self._unused: deque[int] = deque()

    def new(self, size: int) -> Array:
        self.release_unused()
        identity = next(self._ids)
        fd = os.memfd_create("kiln-frames", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        try:
            os.ftruncate(fd, size)
            fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW)
            self._channel.call(Type.SHARE, wire.SHARE.pack(identity, size), fd)
            memory = mmap.mmap(fd, size)
        finally:
            os.close(fd)
        data = np.frombuffer(memory, np.uint8)
        self._places[identity] = (_address(data), size)
        weakref.finalize(memory, self._unused.append, identity)
        return data

    def release_unused(self) -> None:
        while self._unused:
            identity = self._unused.popleft()
            del self._places[identity]
            self._channel.send(Type.UNSHARE, wire.NUMBER.pack(identity))

    def find(self, pixels: Array) -> tuple[int, int] | None:
        """The buffer's id and the array's offset, if the array starts in one."""
        address = _address(pixels)
        for identity, (start, size) in list(self._places.items()):
            if start <= address < start + size and identity not in self._unused:
                return identity, address - start
        return None
