"""Streams of frames, as cameras write them and readers take them."""

import cv2
import numpy as np


def y4m(frames, tags="F25:1 Ip A1:1 Cmono"):
    """Gray frames; a new header comes before each change of size."""
    parts, shape = [], None
    for frame in frames:
        if frame.shape != shape:
            shape = frame.shape
            parts.append(f"YUV4MPEG2 W{shape[1]} H{shape[0]} {tags}\n".encode())
        parts += b"FRAME\n", frame.tobytes()
    return b"".join(parts)


def flat(value, height=6, width=8):
    return np.full((height, width), value, np.uint8)


def jpeg(frame):
    return cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, 100])[1].tobytes()


def split_jpegs(data):
    """These JPEGs have no thumbnails, so an end marker before a start marker divides two."""
    parts = data.replace(b"\xff\xd9\xff\xd8", b"\xff\xd9|cut|\xff\xd8").split(b"|cut|")
    return [cv2.imdecode(np.frombuffer(part, np.uint8), cv2.IMREAD_UNCHANGED) for part in parts]


class Y4mReader:
    """Reads gray or 4:2:0 frames from a binary file; the latter as OpenCV's I420 arrays."""

    def __init__(self, file):
        self.file = file
        self.header = None

    def read(self):
        line = self.file.readline()
        if line.startswith(b"YUV4MPEG2"):
            self.header = line.decode().split()[1:]
            line = self.file.readline()
        if not line:
            return None
        assert line.startswith(b"FRAME")
        width, height = (int(tag[1:]) for tag in self.header[:2])
        rows = height if "Cmono" in self.header else height * 3 // 2
        return np.frombuffer(self.file.read(rows * width), np.uint8).reshape(rows, width)

    def frames(self):
        while (frame := self.read()) is not None:
            yield frame
