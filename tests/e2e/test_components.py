"""labels, areas and blobs against SciPy and OpenCV."""

import csv

import cv2
import numpy as np
import pytest
from scipy import ndimage
from support import kiln, noise, run_spec

ALL_THREE = """param connectivity = 4
input mask
output numbered = labels(mask, connectivity)
output sizes = areas(mask, connectivity)
output firsts = areas(mask, connectivity, at="first")
"""


def scipy_labels(mask, connectivity):
    return ndimage.label(mask, ndimage.generate_binary_structure(2, connectivity // 4))[0]


def clouds(shape):
    """Components of all sizes, with holes, that cross many strips."""
    soft = cv2.GaussianBlur(noise(shape, np.float32), (0, 0), 3)
    return (soft > np.median(soft)).astype(np.uint8)


MASKS = {"noise": noise((211, 333)) & 0x80, "clouds": clouds((400, 257))}


@pytest.mark.parametrize("name", MASKS)
@pytest.mark.parametrize(("connectivity", "threads"), [(4, 1), (8, 1), (4, 3), (8, 4)])
def test_labels_and_areas_match_scipy(tmp_path, name, connectivity, threads):
    labels = scipy_labels(MASKS[name], connectivity)
    _, first_pixels, counts = np.unique(labels, return_index=True, return_counts=True)
    counts[0] = 0
    firsts = np.zeros_like(labels)
    firsts.flat[first_pixels] = counts

    flags = ["--threads", threads]
    got = run_spec(
        tmp_path, ALL_THREE, MASKS[name], flags=flags, outputs=3, connectivity=connectivity
    )
    for result, want in zip(got, (labels, counts[labels], firsts), strict=True):
        assert result.dtype == np.int32
        np.testing.assert_array_equal(result, want)


@pytest.mark.parametrize("connectivity", [4, 8])
def test_blobs_match_opencv(tmp_path, connectivity):
    mask = MASKS["clouds"]
    np.save(tmp_path / "mask.npy", mask)
    spec = tmp_path / "blobs.kiln"
    spec.write_text(f"input mask\noutput found = blobs(mask, {connectivity})\n")
    kiln("run", spec, tmp_path / "mask.npy", "-o", tmp_path / "blobs.csv", "--threads", 3)
    blobs = list(csv.DictReader((tmp_path / "blobs.csv").read_text().splitlines()))

    # SAUF is the one of OpenCV's algorithms that numbers components in row-major order.
    count, _, stats, centres = cv2.connectedComponentsWithStatsWithAlgorithm(
        mask, connectivity, cv2.CV_32S, cv2.CCL_SAUF
    )
    assert [int(blob["label"]) for blob in blobs] == list(range(1, count))
    boxes = [[int(blob[key]) for key in ("x", "y", "width", "height", "area")] for blob in blobs]
    np.testing.assert_array_equal(boxes, stats[1:])
    got_centres = [[float(blob["cx"]), float(blob["cy"])] for blob in blobs]
    np.testing.assert_allclose(got_centres, centres[1:], atol=1e-3)


@pytest.mark.parametrize("threads", range(1, 17))
def test_dots_are_numbered_alike_on_any_thread_count(tmp_path, threads):
    dots = np.zeros((136, 4), np.uint8)
    dots[::2, ::2] = 1
    spec = "input mask\noutput numbered = labels(mask, 8)\n"
    labels = run_spec(tmp_path, spec, dots, flags=["--threads", threads])
    assert labels[dots != 0].tolist() == list(range(1, 137))
    assert not labels[dots == 0].any()


@pytest.mark.parametrize("dtype", [np.uint16, np.int32, np.float32])
def test_a_mask_of_any_type_counts_every_nonzero_sample(tmp_path, dtype):
    mask = MASKS["noise"].astype(dtype) * dtype(1 / 1024 if dtype == np.float32 else 2)
    labels = run_spec(tmp_path, "input mask\noutput numbered = labels(mask)\n", mask)
    np.testing.assert_array_equal(labels, scipy_labels(mask, 4))
