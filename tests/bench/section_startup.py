"""From a spec and its files to a plan that is ready for its first frame."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import workloads
from harness import FOLDER, BenchError, Figure, Options, Row, Timing, check
from libkiln import Run
from pictures import photo

TITLE = "Start-up"
ORDER = 60

STARTS = 5
LIMITS_MS = {"cold": 300, "from the cache": 60}


def start_chain(options: Options) -> Iterator[Row]:
    """Each start makes a new engine, reads the files, and prepares the map and the table."""
    work = workloads.chain(photo(3))

    def start(threads: int, cache: Path, cached: bool) -> float:
        began = time.perf_counter()
        run = Run(work.spec, work.inputs, work.out, threads, options.cpu, cache=cache)
        milliseconds = (time.perf_counter() - began) * 1000
        if run.info.cache_hit != cached:
            raise BenchError(f"the cache was {'missed' if cached else 'hit while empty'}")
        work.out[...] = 0
        run()
        check("Kiln", work.out, work.want, work.tolerance)
        return milliseconds

    for threads in options.threads:
        times: dict[str, list[float]] = {kind: [] for kind in LIMITS_MS}
        for _ in range(STARTS):
            with tempfile.TemporaryDirectory(dir=FOLDER) as cache:
                for kind, samples in times.items():
                    samples.append(start(threads, Path(cache), cached=kind != "cold"))
        for kind, samples in times.items():
            timing = Timing("Kiln", "", min(samples), statistics.median(samples))
            figure = Figure("Load and bind", min(samples), LIMITS_MS[kind], at_most=True, unit="ms")
            yield Row(f"chain, {kind}", threads, [timing], [figure])


CASES = {"start-chain": start_chain}
