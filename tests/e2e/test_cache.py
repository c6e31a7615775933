"""The code cache, target CPUs, and a compiler that fails."""

import json
import os
import platform

import numpy as np
import pytest
from support import kiln, noise

SPEC = "input f\noutput o(x, y, c) = u8(f(x - 1, y, c) + f(f.width - 1 - x, y + 1, c) // 3)\n"
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 CPU")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "spec.kiln").write_text(SPEC)
    np.save(tmp_path / "in.npy", noise((9, 70)))
    return tmp_path


def expected(pixels):
    padded = np.pad(pixels.astype(int), 1, mode="edge")
    return np.minimum(padded[1:-1, :-2] + padded[2:, 1:-1][:, ::-1] // 3, 255)


def run(folder, *flags, status=0, **options):
    paths = (folder / "spec.kiln", folder / "in.npy", "-o", folder / "out.npy")
    done = kiln("run", *paths, "--cache", folder / "cache", *flags, status=status, **options)
    if status == 0:
        assert np.array_equal(np.load(folder / "out.npy"), expected(np.load(folder / "in.npy")))
    return done


def entries(folder):
    return sorted((folder / "cache").iterdir())


def with_compiler(path):
    return {"env": {**os.environ, "KILN_LLVM": str(path)}}


def test_a_second_start_and_another_size_compile_nothing(folder):
    run(folder)
    for shape in [(9, 70), (1, 1), (333, 517)]:
        np.save(folder / "in.npy", noise(shape))
        run(folder, **with_compiler("/nonexistent"))
    assert len(entries(folder)) == 1


def test_new_maps_and_tables_compile_nothing(tmp_path):
    spec = 'input f\noutput o = box(lookup(remap(f, map("m.npy")), lut("t.npy")), 2)\n'
    (tmp_path / "spec.kiln").write_text(spec)
    for seed, size in enumerate([(20, 40), (61, 35)]):
        np.save(tmp_path / "in.npy", noise((*size, 3), seed=seed))
        np.save(tmp_path / "m.npy", noise((*size, 2), np.float32, seed) * 50 - 5)
        np.save(tmp_path / "t.npy", noise((5, 5, 5, 3), np.float32, seed))
        paths = (tmp_path / "spec.kiln", tmp_path / "in.npy", "--cache", tmp_path / "cache")
        report = json.loads(kiln("bench", *paths, "--json").stdout)
        assert report["cache"] == ("hit" if seed else "miss")


@pytest.mark.parametrize("damage", ["flip", "cut", "empty"])
def test_a_damaged_entry_is_compiled_again(folder, damage):
    run(folder)
    (entry,) = entries(folder)
    good = entry.read_bytes()
    flipped = good[:-40] + bytes([good[-40] ^ 1]) + good[-39:]
    entry.write_bytes({"flip": flipped, "cut": good[:-100], "empty": b""}[damage])
    assert "damaged" in run(folder).stderr
    assert entry.read_bytes() == good


def test_a_folder_that_others_can_write_is_not_used(folder):
    (folder / "cache").mkdir()
    (folder / "cache").chmod(0o777)
    assert "other users can write" in run(folder).stderr
    assert entries(folder) == []


@on_x86
def test_compile_fills_the_cache_for_each_cpu(folder):
    cpus = ["x86-64-v2", "x86-64-v4", "aarch64", "nehalem", "skylake-avx512", "cortex-a72"]
    for cpu in cpus:
        flags = ("--format", "gray8", "--cpu", cpu, "--cache", folder / "cache")
        kiln("compile", folder / "spec.kiln", *flags)
    assert len(entries(folder)) == len(cpus)
    run(folder, "--cpu", "x86-64-v2", **with_compiler("/nonexistent"))


@on_x86
@pytest.mark.parametrize(
    ("cpu", "message"),
    [("pentium9", "is not a CPU"), ("core2", "is not a CPU"), ("aarch64", "needs NEON")],
)
def test_a_cpu_that_cannot_run_is_refused(folder, cpu, message):
    assert message in run(folder, "--cpu", cpu, status=2).stderr
    assert not (folder / "out.npy").exists()


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo no luck >&2; exit 1", "the compiler failed: no luck"),
        ("kill -SEGV $$", "ended on signal 11"),
        ("echo short", "cut short"),
    ],
)
def test_a_compiler_that_fails_is_an_error_and_leaves_nothing(folder, script, message):
    child = folder / "child"
    child.write_text(f"#!/bin/sh\n{script}\n")
    child.chmod(0o755)
    assert message in run(folder, status=1, **with_compiler(child)).stderr
    assert entries(folder) == []
    assert not (folder / "out.npy").exists()
