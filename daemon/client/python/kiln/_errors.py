"""An exception for each of the daemon's error codes."""


class Error(Exception):
    """The base of all. `sequence` names the frame, when a frame failed."""

    sequence: int | None = None


class UsageError(Error, ValueError):
    """A wrong parameter or call."""


class SpecError(Error):
    """The pipeline's text is wrong."""


class FileError(Error):
    """A file cannot be read, or its contents are wrong."""


class FrameError(Error, ValueError):
    """A frame's format, size or buffer is wrong."""


class NotFoundError(Error, LookupError):
    """There is no such pipeline or file."""


class DeniedError(Error):
    """The daemon does not allow it."""


class LimitError(Error):
    """It is too large ever to succeed."""


class BusyError(Error):
    """It may succeed later."""


class ProtocolError(Error):
    """One end sent what the other cannot read."""


class DisconnectedError(Error, ConnectionError):
    """No daemon is there, or it has gone. Open the stream again."""


class KilnWarning(UserWarning):
    """A plan's warning, or a watched save that was refused."""


_BY_CODE: dict[int, type[Error]] = {
    1: UsageError,
    2: SpecError,
    3: FileError,
    4: FrameError,
    5: NotFoundError,
    6: DeniedError,
    7: LimitError,
    8: BusyError,
    9: ProtocolError,
}


def from_code(code: int, text: str, otherwise: type[Error] = Error) -> Error:
    return _BY_CODE.get(code, otherwise)(text)
