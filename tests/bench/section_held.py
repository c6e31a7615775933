"""On an AVX-512 machine, the table again with Kiln and Halide held to AVX2."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import workloads
from harness import Options, Row
from section_table import WORKLOADS, photos, targets

TITLE = "Kiln and Halide held to AVX2"
ORDER = 15


def held(name: str, options: Options) -> Iterator[Row]:
    if options.vectors == "AVX-512":
        work = WORKLOADS[name](photos)
        work.library = None  # it would still use all of the CPU
        options = replace(options, cpu="x86-64-v3")
        yield from workloads.compare(name, work, options, None, targets(name, "AVX2")[1], True)


CASES = {
    f"held-{name}": partial(held, name)
    for name in WORKLOADS
    if name not in ("areas", "rectify-rgb-4k")
}
