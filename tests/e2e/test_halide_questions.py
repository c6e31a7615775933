"""The specs in pipelines/examples, each against an independent reference."""

import re

import exact
import numpy as np
import pytest
from scipy import ndimage
from support import ROOT, kiln, noise, run_spec


def example(name, schedule=None):
    """An example's text, with another schedule in place of its own if one is given."""
    text = (ROOT / "pipelines" / "examples" / f"{name}.kiln").read_text()
    return text if schedule is None else text[: text.index("\nschedule ")] + f"\n{schedule}\n"


def explain(folder, count, *flags):
    """Of the spec and inputs that run_spec last used."""
    inputs = [folder / f"in{index}.npy" for index in range(count)]
    return kiln("explain", folder / "spec.kiln", *inputs, *flags).stdout


def saved_map(folder, places):
    np.save(folder / "map.npy", places.astype(np.float32).reshape(len(places), -1))
    return folder / "map.npy"


def test_a_producer_before_a_remap_has_the_same_bits_wherever_it_is_computed(tmp_path):
    frame, places = noise((70, 150, 3)), exact.barrel(150, 70)
    path = saved_map(tmp_path, places)
    spec = example("producer-before-remap")
    results = run_spec(tmp_path, spec, frame, outputs=3, places=path)
    want = exact.remap(np.minimum(frame.astype(int) * 3 // 2, 255), places)
    for got in results:
        exact.assert_close(got, want, np.uint8, 1)
    assert np.ptp(results, axis=0).max() <= 1
    assert "producer: all 150x70 pixels" in explain(tmp_path, 1, "--set", f"places={path}")

    for placement, region in [
        ("compute_inline", "inlined: producer"),
        ("compute_at(remapped)", "the rows that the map of 'remapped' reaches"),
        ("compute_at(by_hand)", "all 70 rows in each worker, since"),
    ]:
        spec = example("producer-before-remap", f"schedule producer: {placement}")
        moved = run_spec(tmp_path, spec, frame, flags=["--threads", 3], outputs=3, places=path)
        assert np.array_equal(moved, results), placement
        assert region in explain(tmp_path, 1, "--set", f"places={path}")


@pytest.mark.parametrize("placement", ["compute_root", "compute_inline"])
def test_maps_that_point_anywhere_are_safe(tmp_path, placement):
    frame, places = noise((20, 70, 3)), exact.barrel(70, 20)
    values = [np.nan, np.inf, -np.inf, 3e38, -3e38, 2.0**31, -(2.0**31), 65536, -70000]
    spoilt = noise(places.shape) < 60
    places[spoilt] = np.resize(values, spoilt.sum())
    spec = example("producer-before-remap", f"schedule producer: {placement}")
    options = {"outputs": 3, "places": saved_map(tmp_path, places)}
    results = run_spec(tmp_path, spec, frame, **options)
    want = exact.remap(np.minimum(frame.astype(int) * 3 // 2, 255), places)
    exact.assert_close(results[0], want, np.uint8, 1)
    assert np.array_equal(
        results, run_spec(tmp_path, spec, frame, flags=["--interpret"], **options)
    )


def test_first_areas_of_the_rows_in_the_question(tmp_path):
    mask = 255 * np.array([[1, 0, 1, 0], [0, 0, 1, 1], [0, 0, 1, 1], [1, 1, 0, 1]], np.uint8)
    _, first = run_spec(tmp_path, example("component-sizes"), mask, outputs=2)
    assert first.tolist() == [[1, 0, 6, 0], [0, 0, 0, 0], [0, 0, 0, 0], [2, 0, 0, 0]]


@pytest.mark.parametrize("connectivity", [4, 8])
def test_specks_are_dropped_as_scipy_drops_them(tmp_path, connectivity):
    frame = noise((203, 157))
    labels, _ = ndimage.label(frame > 150, np.ones((3, 3)) if connectivity == 8 else None)
    sizes = np.bincount(labels.ravel())
    sizes[0] = 0
    firsts = np.zeros(frame.size, np.int32)
    firsts[np.unique(labels, return_index=True)[1]] = sizes
    for threads in 1, 5:
        cleaned, first = run_spec(
            tmp_path,
            example("component-sizes"),
            frame,
            flags=["--threads", threads],
            outputs=2,
            level=150,
            smallest=9,
            connectivity=connectivity,
        )
        assert np.array_equal(cleaned, 255 * (sizes[labels] >= 9))
        assert np.array_equal(first.ravel(), firsts)


def test_a_4d_table_on_one_line(tmp_path):
    line, table = noise((1, 1921, 4)), noise((17, 17, 17, 17, 3), np.float32)
    np.save(tmp_path / "press.npy", table)
    got = run_spec(tmp_path, example("lut4d-by-row"), line, press=tmp_path / "press.npy")
    exact.assert_close(got, exact.lookup(line, table), np.uint8, 1)


def test_an_index_is_proved_from_the_real_table_or_refused(tmp_path):
    frame, index, values = noise((5, 99)), noise(256) % 17, noise(17, np.uint16)
    files = {"index_file": tmp_path / "index.npy", "value_file": tmp_path / "values.npy"}
    np.save(files["index_file"], index)
    np.save(files["value_file"], values)
    got = run_spec(tmp_path, example("indexed-table"), frame, **files)
    assert np.array_equal(got, values[index[frame]])

    index[200] = 40
    np.save(files["index_file"], index)
    settings = [part for item in files.items() for part in ("--set", "{}={}".format(*item))]
    errors = kiln("check", tmp_path / "spec.kiln", *settings, status=1).stderr
    assert "0..17" in errors
    assert "0..16" in errors


SIBLING_SCHEDULES = [
    None,
    "",
    "schedule b: compute_with(a)",
    "schedule b: compute_with(a) vectorize(4)",
    "schedule b: compute_with(a) vectorize(64)",
]


def test_siblings_share_a_loop_and_their_producer(tmp_path):
    f, g = noise((40, 131, 1)), noise((40, 131, 1), seed=2)
    e = np.exp(-(((f.astype(np.float64) - g) / 255) ** 2))
    results = []
    for schedule in SIBLING_SCHEDULES:
        results.append(run_spec(tmp_path, example("siblings", schedule), f, g, outputs=2))
        loops = explain(tmp_path, 2)
        assert re.search(r"2 siblings share the loop.*\n +[ab]: all.*\n +[ab]: all", loops)
        assert re.search(r"inlined: e \(one loop reads it|\n +e: a ring", loops)
    for got, source in zip(results[0], (f, g), strict=True):
        assert np.allclose(got.reshape(f.shape), 49 * exact.box(e * source, 3), rtol=2e-6, atol=0)
    assert all(np.array_equal(each, results[0]) for each in results)
