"""OpenColorIO and Little-CMS. Neither uses threads itself, so each is given a band a thread."""

import ctypes as c
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import PyOpenColorIO as ocio
from harness import Array, BenchError, Call, Way
from libkiln import FILES
from peer_opencv import bands, spread
from pictures import blank, grid

PRESS_PROFILE = "/usr/share/color/icc/ghostscript/default_cmyk.icc"
CMYK, RGB = 6 << 16 | 4 << 3, 4 << 16 | 3 << 3  # Little-CMS's formats, less the bytes a sample
NO_CACHE = 0x40

lcms = c.CDLL("liblcms2.so.2")
for _name in ("cmsOpenProfileFromFile", "cmsCreate_sRGBProfile", "cmsCreateTransform"):
    getattr(lcms, _name).restype = c.c_void_p


def cube_call(cube: str, pixels: Array, out: Array, threads: int, flags: Any = None) -> Call:
    depth = {1: ocio.BIT_DEPTH_UINT8, 2: ocio.BIT_DEPTH_UINT16, 4: ocio.BIT_DEPTH_F32}[out.itemsize]
    transform = ocio.FileTransform(str(FILES / cube), interpolation=ocio.INTERP_TETRAHEDRAL)
    processor = ocio.Config.CreateRaw().getProcessor(transform)
    cpu = processor.getOptimizedCPUProcessor(depth, depth, flags or ocio.OPTIMIZATION_DEFAULT)

    def image(part: Array) -> Any:
        return ocio.PackedImageDesc(part, part.shape[1], len(part), 3, depth, *part.strides[::-1])

    cuts = bands(len(out), threads)
    return spread([partial(cpu.apply, image(pixels[at]), image(out[at])) for at in cuts], threads)


def cube_ways(cube: str, pixels: Array, out: Array, threads: int) -> Iterator[Way]:
    for name, flags in (("default", ocio.OPTIMIZATION_DEFAULT), ("draft", ocio.OPTIMIZATION_DRAFT)):
        yield Way(f"OpenColorIO: {name}", partial(cube_call, cube, pixels, out, threads, flags))


def press_call(pixels: Array, out: Array, threads: int = 1, flags: int = 0) -> Call:
    """From the press's CMYK to sRGB, or the other way."""
    press = c.c_void_p(lcms.cmsOpenProfileFromFile(PRESS_PROFILE.encode(), b"r"))
    if not press:
        raise BenchError(f"cannot read {PRESS_PROFILE}; install libgs-common")
    ends = {4: (press, CMYK), 3: (c.c_void_p(lcms.cmsCreate_sRGBProfile()), RGB)}
    (source, source_format), (target, target_format) = ends[pixels.shape[-1]], ends[out.shape[-1]]
    formats = (source_format | pixels.itemsize, target_format | out.itemsize)
    transform = c.c_void_p(
        lcms.cmsCreateTransform(source, formats[0], target, formats[1], 0, flags)
    )
    lcms.cmsCloseProfile(source)
    lcms.cmsCloseProfile(target)
    calls = [
        partial(
            lcms.cmsDoTransform, transform, pixels[at].ctypes, out[at].ctypes, out[at, ..., 0].size
        )
        for at in bands(len(out), threads)
    ]
    return spread(calls, threads)


def press_ways(pixels: Array, out: Array, threads: int) -> Iterator[Way]:
    for name, flags in (("default", 0), ("no pixel cache", NO_CACHE)):
        yield Way(f"Little-CMS: {name}", partial(press_call, pixels, out, threads, flags))


def to_press(rgb: Array) -> Array:
    cmyk = blank((*rgb.shape[:2], 4))
    press_call(rgb, cmyk)()
    return cmyk


@cache
def press_table() -> Array:
    """The 17^4 nodes that Little-CMS interpolates between, on 0..1."""
    nodes = np.round(grid(17, 4) * 65535).astype(np.uint16)
    rgb = blank((*nodes.shape[:4], 3), np.uint16)
    press_call(nodes, rgb)()
    return rgb / 65535
