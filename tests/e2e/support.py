"""Running the built programs from tests."""

import os
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KILN_BUILD", ROOT / "build"))
DATA = Path(os.environ.get("KILN_TEST_DATA", ROOT.parent / "shared" / "data"))


def kiln(*args, status=0, **options):
    """Runs the kiln command, checks its exit status, and returns the finished process."""
    options = {"capture_output": True, "text": True, "timeout": 300, **options}
    done = subprocess.run([BUILD / "kiln", *map(str, args)], check=False, **options)
    assert done.returncode == status, done.stderr
    return done


def run_spec(folder, spec, *inputs, flags=(), outputs=1, **settings):
    """Runs a spec's text on arrays or files, and returns its output, or a list of several."""
    (folder / "spec.kiln").write_text(spec)
    args = [folder / "spec.kiln", *flags]
    for index, source in enumerate(inputs):
        if isinstance(source, np.ndarray):
            np.save(folder / f"in{index}.npy", source)
            args.append(folder / f"in{index}.npy")
        else:
            args.append(source)
    paths = [folder / f"out{index}.npy" for index in range(outputs)]
    for path in paths:
        args += ["-o", path]
    for name, value in settings.items():
        args += ["--set", f"{name}={value}"]
    kiln("run", *args)
    results = [np.load(path) for path in paths]
    return results[0] if outputs == 1 else results


def noise(shape, dtype=np.uint8, seed=1):
    """Uniform noise over an integer type's whole range, or over 0..1."""
    rng = np.random.default_rng(seed)
    if np.issubdtype(dtype, np.floating):
        return rng.random(shape, dtype=dtype)
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype=dtype, endpoint=True)


def largest_difference(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(np.float64) - b.astype(np.float64)).max()
