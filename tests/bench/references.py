"""What each workload should give, worked out in floating point or in exact integers."""

import cv2
import numpy as np
from harness import Array


def rounded(values: Array, like: Array) -> Array:
    if like.dtype.kind == "f":
        return values.astype(like.dtype)
    limits = np.iinfo(like.dtype)
    return np.clip(np.floor(values + 0.5), limits.min, limits.max).astype(like.dtype)


def remap(pixels: Array, positions: Array, border: int = cv2.BORDER_REPLICATE) -> Array:
    """OpenCV 5 does not snap positions when both the samples and the map are floats."""
    x, y = cv2.split(positions)
    exact = cv2.remap(pixels.astype(np.float32), x, y, cv2.INTER_LINEAR, borderMode=border)
    return rounded(exact, pixels)


def _interpolate(points: Array, table: Array) -> Array:
    """Tetrahedral in the last three inputs, and linear in the first of four."""
    nodes, inputs = table.shape[0], table.ndim - 1
    flat, strides = table.reshape(-1, table.shape[-1]), nodes ** np.arange(inputs)[::-1]
    cells = np.minimum(points * (nodes - 1), nodes - 2).astype(np.int64)
    fractions = points * (nodes - 1) - cells
    order = np.argsort(-fractions[:, -3:], axis=1)
    weights = -np.diff(np.take_along_axis(fractions[:, -3:], order, 1), prepend=1, append=0)
    corners = np.cumsum(np.column_stack([cells @ strides, strides[-3:][order]]), axis=1)
    low: Array = np.einsum("pk,pkc->pc", weights, flat[corners])
    if inputs == 4:
        high = np.einsum("pk,pkc->pc", weights, flat[corners + strides[0]])
        low += (high - low) * fractions[:, :1]
    return low


def _lookup_colors(colors: Array, table: Array) -> Array:
    top = 1 if colors.dtype.kind == "f" else np.iinfo(colors.dtype).max
    batches = np.array_split(colors, len(colors) // 4096 + 1)
    values = np.concatenate([_interpolate(batch / np.float64(top), table) for batch in batches])
    return rounded(np.clip(values, 0, 1) * top, colors)


def lookup(pixels: Array, table: Array) -> Array:
    colors = pixels.reshape(-1, pixels.shape[-1])
    if colors.dtype != np.uint8 or colors.shape[1] != 3:
        return _lookup_colors(colors, table).reshape(*pixels.shape[:2], -1)
    # A large frame has far fewer colours than pixels.
    used = np.zeros((256,) * 3, bool)
    used[tuple(colors.T)] = True
    results = np.zeros((*used.shape, 3), np.uint8)
    results[used] = _lookup_colors(np.argwhere(used).astype(np.uint8), table)
    return results[tuple(colors.T)].reshape(pixels.shape)


def window_sum(values: Array, radius: int) -> Array:
    side = 2 * radius + 1
    return cv2.boxFilter(
        values, cv2.CV_64F, (side, side), normalize=False, borderType=cv2.BORDER_REPLICATE
    )


def box(pixels: Array, radius: int) -> Array:
    return rounded(window_sum(pixels, radius) / (2 * radius + 1) ** 2, pixels)


def joint(f: Array, g: Array) -> Array:
    e = np.exp(-(((f.astype(np.float64) - g) / 255) ** 2))
    return (window_sum(e * f, 3) + window_sum(e * g, 3)).astype(np.float32)


def areas(mask: Array) -> Array:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask, connectivity=4)
    return np.where(mask, stats[:, cv2.CC_STAT_AREA][labels], 0).astype(np.int32)
