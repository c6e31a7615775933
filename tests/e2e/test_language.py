"""What the spec files cannot show: accuracy over many values, altered text, and the limits."""

import os
import re

import numpy as np
import pytest
from scipy import ndimage
from support import ROOT, kiln, largest_difference, noise, run_spec

BOTH_WAYS = pytest.mark.parametrize(
    "flags", [(), ("--interpret",)], ids=["compiled", "interpreted"]
)


def ulps(got, exact):
    """The error in units of the last place; 0 where both are the same NaN or infinity."""
    nearest = exact.astype(np.float32)
    unit = np.spacing(np.minimum(np.abs(nearest), np.float32(3e38)))
    special = (got == nearest) | (np.isnan(got) & np.isnan(nearest))
    return np.where(special, 0, np.abs(got - exact) / unit)


@BOTH_WAYS
def test_exp_and_log_are_within_4_ulp(tmp_path, flags):
    """Walks through the bit patterns of every f32; KILN_ULP_STRIDE=1 leaves none out."""
    stride = int(os.environ.get("KILN_ULP_STRIDE", "16381"))
    spec = "input f\noutput o(x, y) = [exp(f(x, y)), log(f(x, y))]"
    for start in range(0, 1 << 32, stride << 22):
        bits = np.arange(start, min(start + (stride << 22), 1 << 32), stride).astype(np.uint32)
        values = np.resize(bits.view(np.float32), (-(-bits.size // 4096), 4096))
        got = run_spec(tmp_path, spec, values, flags=flags)
        with np.errstate(all="ignore"):
            exact = values.astype(np.float64)
            assert ulps(got[..., 0], np.exp(exact)).max() <= 4
            assert ulps(got[..., 1], np.log(exact)).max() <= 4
        assert (got.view(np.uint32)[np.isnan(got)] == 0x7FC00000).all()


@BOTH_WAYS
def test_sample_is_bilinear_under_each_edge_rule(tmp_path, flags):
    image = noise((7, 9))
    places = noise((20, 300, 2), np.float32) * 40 - 15
    spec = """
input f
input m
def at(img, x, y) = sample(img, m(x, y, 0), m(x, y, 1))
output o(x, y) = [at(f, x, y), at(border(f, "mirror"), x, y), at(border(f, 77), x, y)]
"""
    got = run_spec(tmp_path, spec, image, places, flags=flags)
    for channel, mode in enumerate(["nearest", "mirror", "grid-constant"]):
        exact = ndimage.map_coordinates(
            image.astype(float), [places[..., 1], places[..., 0]], order=1, mode=mode, cval=77
        )
        assert largest_difference(got[..., channel], exact) < 1e-3


PLAIN = """kiln 1
# A comment.
param gain = 2 in 0..9
def scaled(img) {
    out(x, y) = u8(gain *
                   img(x, y))  # another
    return out
}
input f
output o = scaled(f)
"""

ALTERED = {
    "bom": "\ufeff" + PLAIN,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "tabs": PLAIN.replace(" ", "\t"),
    "no-break spaces": PLAIN.replace("    ", "\u00a0" * 4),
    "trailing spaces": PLAIN.replace("\n", "  \n"),
    "blank lines": "\n" + PLAIN.replace("\n", "\n\n"),
    "no final newline": PLAIN.rstrip(),
}


@pytest.mark.parametrize("name", ALTERED)
def test_altered_text_reads_the_same(tmp_path, name):
    image = noise((3, 4))
    got = run_spec(tmp_path, ALTERED[name], image, flags=["--interpret"])
    assert (got == np.minimum(2 * image.astype(int), 255)).all()


def test_an_error_keeps_its_place_in_altered_text(tmp_path):
    (tmp_path / "s.kiln").write_bytes(b"\xef\xbb\xbfinput f\r\n\r\n\toutput o = g\r\n")
    assert (
        "s.kiln:3:13: error: unknown name 'g'"
        in kiln("check", tmp_path / "s.kiln", status=1).stderr
    )


def doubling(first, step, count, last):
    lines = [first] + [step.format(n=n, p=n - 1) for n in range(1, count + 1)]
    return "\n".join([*lines, "input f: gray8", last.format(n=count)])


def formula(value):
    return f"input f: gray8\noutput o(x, y) = {value}"


SCALAR = "output o(x, y) = d{n}(f(x, y) / 2)"
EXPLOSIONS = {
    "calls": doubling("def d0(v) = v", "def d{n}(v) = d{p}(d{p}(v))", 60, SCALAR),
    "operations": doubling(
        "def d0(v) = v * v", "def d{n}(v) = d{p}(v + 1) + d{p}(v * 3)", 60, SCALAR
    ),
    "chain": doubling("def d0(v) = v * v", "def d{n}(v) = d{p}(d{p}(v))", 60, SCALAR),
    "call depth": doubling("def d0(v) = v", "def d{n}(v) = d{p}(v)", 5000, SCALAR),
    "stages": doubling(
        "def d0(v) = box(v, 1)", "def d{n}(v) = d{p}(d{p}(v))", 60, "output o = d{n}(f)"
    ),
    "lists": doubling(
        "t0 = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]",
        "t{n} = [" + "t{p}, " * 50 + "]",
        7,
        "output o(x, y) = t{n}[x, x, x, x, x, x, x, x]",
    ),
    "recursion": "def again(g) = g(g)\ninput f\noutput o = again(again)",
    "brackets": formula("(" * 100000 + "1" + ")" * 100000),
    "signs": formula("-" * 100000 + "1"),
    "terms": formula("f(x, y)" + " + 1" * 100000),
    "comparisons": formula("(" * 60 + "f(x, y)" + " < 1 < 2) < 3 < 4" * 60 + " < 1" * 3000),
    "choices": formula("1 if 0 else " * 50000 + "1"),
    "indexes": formula("[1]" + "[0]" * 100000),
    "window variables": formula("sum(" + "i in 0..0, " * 50000 + "j in 0..0: 1)"),
    "unrolling": formula("sum(i in 0..1: [x, y][i] + " * 21 + "f(x, y)" + ")" * 21),
    "constant windows": formula("1 if sum(i in 0..2000, j in 0..2000: exp(i / (j + 1))) else 2"),
    "names": "input f\n" + "".join(f"a{n} = f\n" for n in range(60000)) + "output o = f",
    "text": "#" * 2000000,
}


@pytest.mark.parametrize("name", EXPLOSIONS)
def test_a_spec_that_would_explode_is_refused(tmp_path, name):
    (tmp_path / "s.kiln").write_text(EXPLOSIONS[name])
    done = kiln("check", tmp_path / "s.kiln", status=1)
    assert re.search("limit of|at most|too long", done.stderr)


def test_a_long_formula_within_the_limits_runs(tmp_path):
    image = noise((3, 4))
    spec = formula(" + ".join(f"(f(x, y) ^ {n})" for n in range(900)))
    got = run_spec(tmp_path, spec, image, flags=["--interpret"])
    assert (got == sum(image.astype(int) ^ n for n in range(900))).all()


def test_the_whole_specs_of_the_manual_are_sound(tmp_path):
    blocks = re.findall(r"```kiln\n(.*?)```", (ROOT / "docs/language.md").read_text(), re.DOTALL)
    assert len(blocks) >= 5
    (tmp_path / "cameras.txt").write_text("1 SIMPLE_RADIAL 64 48 50 32 24 -0.1\n")
    for block in blocks:
        (tmp_path / "s.kiln").write_text(block)
        kiln("check", tmp_path / "s.kiln", "--interpret")


def test_a_window_inlined_into_another_keeps_its_own_variable(tmp_path):
    spec = """
        input f
        inner(x, y) = sum(i in -20..20: f(x + i, y) ^ i + 20)
        output o(x, y) = sum(i in -20..20: inner(x + i, y) ^ i + 20)
        schedule inner: compute_inline
    """
    want = image = noise((3, 70))
    for _ in range(2):
        padded = np.pad(want.astype(int), ((0, 0), (20, 20)), mode="edge")
        want = sum(padded[:, n : n + 70] ^ n for n in range(41))
    assert np.array_equal(run_spec(tmp_path, spec, image), want)


def test_an_open_input_that_is_a_map_is_taken_for_one(tmp_path):
    (tmp_path / "s.kiln").write_text("input f\ninput places\noutput o = remap(f, places)\n")
    assert re.search(r"places: \S*f32", kiln("check", tmp_path / "s.kiln", "--interpret").stdout)
