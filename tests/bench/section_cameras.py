"""From a camera's own format to rectified RGB."""

from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np
import references
import workloads
from harness import Array, Options, Row, Way
from peer_opencv import filter_ways, remap_ways
from pictures import Lens, blank, frame, photo
from workloads import Workload, best_step, in_sequence, one_line

TITLE = "Camera formats"
ORDER = 40


def yuyv() -> tuple[Array, Array]:
    """A frame in limited-range BT.601, and the RGB that it stands for."""
    pixels = frame(cv2.cvtColor(photo(3), cv2.COLOR_RGB2YUV_YUYV))
    y = (pixels[..., 0] - 16.0) * 255 / 219
    u, v = ((pixels[:, start::2, 1].repeat(2, 1) - 128.0) * 255 / 224 for start in (0, 1))
    red, blue = y + 1.402 * v, y + 1.772 * u
    green = (y - 0.299 * red - 0.114 * blue) / 0.587
    return pixels, references.rounded(np.dstack([red, green, blue]), pixels)


def bayer() -> tuple[Array, Array]:
    """An RGGB mosaic, and its bilinear interpolation."""
    rgb = photo(3)
    y, x = np.indices(rgb.shape[:2])
    sparse = rgb * ((y % 2 + x % 2)[..., None] == np.arange(3)).astype(np.float64)
    square, cross = np.outer([1, 2, 1], [1, 2, 1]), np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]])
    planes = [cv2.filter2D(sparse[..., k], -1, (square, cross, square)[k] / 4) for k in range(3)]
    return frame(sparse.sum(-1).astype(np.uint8)), references.rounded(np.dstack(planes), rgb)


FORMATS = {
    "yuyv": (yuyv, "yuyv", cv2.COLOR_YUV2RGB_YUYV, 0),
    "bayer": (bayer, "bayer_rggb8", cv2.COLOR_BayerRGGB2RGB, None),
}


def camera_case(name: str, options: Options) -> Iterator[Row]:
    make, format_name, code, halo = FORMATS[name]
    (pixels, rgb), lens = make(), Lens()
    positions = lens.positions()

    def convert(source: Array, out: Array) -> None:
        cv2.cvtColor(source, code, out)

    def library(out: Array, threads: int) -> Iterator[Way]:
        converted = blank(out.shape)
        steps = [
            best_step(filter_ways("cvtColor", convert, [pixels], converted, threads, halo)),
            best_step(remap_ways(converted, positions, out, threads)),
        ]
        yield in_sequence("OpenCV: cvtColor, remap", steps, 8)

    spec = one_line(f'remap(frame, lens("{lens.write()}"))')
    want = references.remap(rgb, positions)
    work = Workload(spec, [pixels], want, 2, library, input_format=format_name)
    return workloads.compare(f"{name} to rectified RGB", work, options, library=3)


CASES = {name: partial(camera_case, name) for name in FORMATS}
