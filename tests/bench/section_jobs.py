"""Batch jobs: against OpenCV and the codecs alone, beside a camera, and with many small files."""

import contextlib
import ctypes
import importlib
import json
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import references
from harness import BUILD, FOLDER, ROOT, BenchError, Figure, Options, Row, Timing
from libkiln import FILES
from pictures import Lens, photo

sys.path.append(str(ROOT / "tests/e2e"))
import daemons

TITLE = "Batch jobs"
ORDER = 80

PHOTOS, ROUNDS, QUALITY = 240, 7, 92
CAMERA_FRAMES, CAMERA_PERIOD = 250, 1 / 60


class Daemon(daemons.Daemon):
    def __init__(self, root: Path, *flags: object) -> None:
        super().__init__("--root", root, *flags)
        self.root = root

    def kiln(self, *words: object) -> str:
        command = [str(word) for word in (BUILD / "kiln", *words, "--socket", self.socket)]
        done = subprocess.run(command, cwd=self.root, capture_output=True, text=True, check=False)
        if done.returncode:
            raise BenchError(done.stderr)
        return done.stdout.strip()

    def job(self, job_id: str) -> Any:
        return json.loads(self.kiln("jobs", job_id, "--json"))

    def peak_mib(self) -> float:
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


@contextlib.contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Whatever starts inside shares so many cores, its work on the disk included."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """On the build's disk: the temporary folder may be memory, where a sync costs nothing."""
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        yield Path(folder)


@contextlib.contextmanager
def serving(root: Path, threads: int, options: Options) -> Iterator[Daemon]:
    flags = "--threads", threads, "--cpu", options.cpu, "--cache", FOLDER / "kiln-cache"
    with scratch() as state, contextlib.closing(Daemon(root, "--state", state, *flags)) as daemon:
        yield daemon.start()


def link_copies(source: Path, folder: Path, count: int) -> None:
    for index in range(count):
        if index % 1000 == 0:
            shelf = folder / str(index // 1000)
            shelf.mkdir(parents=True)
            original = shutil.copy(source, shelf / f"{index}{source.suffix}")
        else:
            os.link(original, shelf / f"{index}{source.suffix}")


def write_photo(root: Path) -> Path:
    cv2.imwrite(str(root / "photo.jpg"), photo(3)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, QUALITY])
    return root / "photo.jpg"


def rectify_job(folder: str) -> list[str]:
    calibration = FILES / Lens().write()
    return ["submit", "rectify", folder, "-o", "out", "--set", f"calibration={calibration}"]


maps: list[Any] = []


def prepare_opencv() -> None:
    cv2.setNumThreads(1)
    maps.extend(cv2.convertMaps(Lens().positions(), None, cv2.CV_16SC2))


def rectify_with_opencv(out: Path, source: Path) -> None:
    pixels: Any = cv2.imread(str(source))
    straight = cv2.remap(pixels, maps[0], maps[1], cv2.INTER_LINEAR)
    cv2.imwrite(str(out / source.name), straight, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])


class FileView(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("data", ctypes.c_char_p), ("size", ctypes.c_size_t))


def codecs_alone(data: bytes) -> Callable[[int], None]:
    """Kiln's own decoder and encoder, from memory to memory."""
    library = ctypes.CDLL(str(FOLDER / "libkiln.so"))
    name = b"photo.jpg"
    view = FileView(name, data, len(data))

    def recode(_: int) -> None:
        picture, out, error = (ctypes.create_string_buffer(2048) for _ in range(3))
        # A picture begins with its frame.
        if not (
            library.picture_decode(ctypes.byref(view), None, picture, error) & 1
            and library.picture_encode(name, picture, None, out, error) & 1
        ):
            raise BenchError(error.raw[4:].rstrip(b"\0").decode())
        library.picture_free(picture)
        library.buffer_free(out)

    return recode


def check_photos(who: str, out: Path, want: Any) -> None:
    results = sorted(out.rglob("*.jpg"))
    if len(results) != PHOTOS or len({path.read_bytes() for path in results}) != 1:
        raise BenchError(f"{who} did not write {PHOTOS} equal files")
    got: Any = cv2.imread(str(results[0]))
    if cv2.PSNR(got, want) < 38:  # what JPEG itself loses leaves more
        raise BenchError(f"{who} wrote a wrong picture")


def jpeg_case(options: Options) -> Iterator[Row]:
    for threads in options.threads:
        with contextlib.ExitStack() as stack:
            root = stack.enter_context(scratch())
            source, out = write_photo(root), root / "out"
            link_copies(source, root / "in", PHOTOS)
            pixels: Any = cv2.imread(str(source))
            want = references.remap(pixels, Lens().positions(), cv2.BORDER_CONSTANT)
            stack.enter_context(on_cores(threads))
            daemon = stack.enter_context(serving(root, threads, options))
            team = stack.enter_context(ThreadPoolExecutor(threads))
            recode = codecs_alone(source.read_bytes())
            ways: dict[str, Callable[[], object]] = {
                "Kiln": partial(daemon.kiln, *rectify_job("in"), "--wait"),
                "Codecs": lambda: list(team.map(recode, range(PHOTOS))),  # noqa: B023
            }
            if options.peers:
                pool = multiprocessing.get_context("spawn").Pool(threads, prepare_opencv)
                stack.enter_context(pool)
                files = sorted((root / "in").rglob("*.jpg"))
                ways["Library"] = partial(pool.map, partial(rectify_with_opencv, out), files, 1)
            times: dict[str, list[float]] = {role: [] for role in ways}
            for _ in range(ROUNDS):
                for role, way in ways.items():
                    out.mkdir()
                    os.sync()
                    start = time.perf_counter()
                    way()
                    times[role].append((time.perf_counter() - start) * 1000 / PHOTOS)
                    if role != "Codecs":
                        check_photos(role, out, want)
                    shutil.rmtree(out)
        hows = {"Library": "OpenCV: a warm process pool, with no fsync"}
        timings = [
            Timing(role, hows.get(role, ""), min(each), statistics.median(each))
            for role, each in times.items()
        ]
        # A turn lasts seconds, so none is free of the host's noise. Neighbours share most of it.
        slower = {role: np.median(np.divide(each, times["Kiln"])) for role, each in times.items()}
        figures = [Figure("time / codecs", float(1 / slower["Codecs"]), 1.15, at_most=True)]
        if options.peers:
            figures.append(Figure("vs Library", float(slower["Library"]), 1.2))
        yield Row("JPEG to rectified JPEG, a file", threads, timings, figures)


def camera_latencies(stream: Any, frame: Any, out: Any) -> list[float]:
    latencies, due = [], time.perf_counter()
    for _ in range(CAMERA_FRAMES):
        due = max(due + CAMERA_PERIOD, time.perf_counter())
        time.sleep(max(due - time.perf_counter(), 0))
        stream.process(frame, out=out)
        latencies.append((time.perf_counter() - due) * 1000)
    return latencies


def camera_case(options: Options) -> Iterator[Row]:
    """Each latency runs from when the frame was due, so a late wake-up counts too."""
    sys.path.insert(0, str(ROOT / "daemon/client/python"))
    client = importlib.import_module("kiln")
    threads, pixels = max(options.threads), photo(3)
    with contextlib.ExitStack() as stack:
        root = stack.enter_context(scratch())
        link_copies(write_photo(root), root / "in", 2000 * threads)
        stack.enter_context(on_cores(threads))
        daemon = stack.enter_context(serving(root, threads, options))
        connection = stack.enter_context(client.connect(daemon.socket))
        stream = stack.enter_context(connection.open("rectify", calibration=FILES / Lens().write()))
        frame, out = stream.buffer(pixels.shape), stream.buffer(pixels.shape)
        frame[...] = pixels
        stream.process(frame, out=out)
        alone: list[float] = []
        beside: list[float] = []
        files = 0
        for _ in range(3):
            alone += camera_latencies(stream, frame, out)
            job_id = daemon.kiln(*rectify_job("in"))
            beside += camera_latencies(stream, frame, out)
            job = daemon.job(job_id)
            daemon.kiln("cancel", job_id)
            if job["state"] != "running" or not job["done"]:
                raise BenchError("the job did not run for as long as the camera")
            files += job["done"]
            shutil.rmtree(root / "out")
            os.sync()
        want = references.remap(pixels, Lens().positions(), cv2.BORDER_CONSTANT)
        if cv2.absdiff(out, want).max() > 1:
            raise BenchError("the camera's frame is wrong")
    quiet, busy = (float(np.percentile(each, 99)) for each in (alone, beside))
    figures = [
        Figure("p99 alone", quiet, unit="ms"),
        Figure("p99 added", busy - quiet, 2, at_most=True, unit="ms"),
        Figure("the job's rate", files / (len(beside) * CAMERA_PERIOD), unit="files/s"),
    ]
    timing = Timing("Kiln", "", min(beside), statistics.median(beside))
    yield Row("a 60 Hz camera beside a job", threads, [timing], figures)


def many_case(options: Options) -> Iterator[Row]:
    threads, pixels = max(options.threads), photo(3, (32, 32))
    results: list[tuple[float, float]] = []
    with scratch() as root:
        cv2.imwrite(str(root / "small.png"), pixels)
        for count in (10_000, 100_000):
            link_copies(root / "small.png", root / f"in{count}", count)
            os.sync()
            with on_cores(threads), serving(root, threads, options) as daemon:
                daemon.kiln("submit", "soften", "small.png", "-o", f"warm{count}", "--wait")
                start = time.perf_counter()
                job_id = daemon.kiln("submit", "soften", f"in{count}", "-o", f"out{count}")
                accepted = time.perf_counter() - start
                job = json.loads(daemon.kiln("jobs", job_id, "--wait", "--json"))
                each, peak = (job["finished"] - job["started"]) * 1000 / count, daemon.peak_mib()
            written = [path.read_bytes() for path in (root / f"out{count}").glob("*/*")]
            first: Any = cv2.imdecode(np.frombuffer(written[0], np.uint8), cv2.IMREAD_COLOR)
            if written != written[:1] * count or (first != references.box(pixels, 3)).any():
                raise BenchError("the small files are wrong")
            results.append((each, peak))
            figures = [
                Figure("accepted in", accepted, 5, at_most=True, unit="s"),
                Figure("the job's rate", 1000 / each, unit="files/s"),
            ]
            if len(results) > 1:
                figures.append(Figure("rate / 10,000's", results[0][0] / each, 0.9))
                figures.append(Figure("more memory", peak - results[0][1], 8, True, "MiB"))
            timing = Timing("Kiln", "", each, each, peak)
            yield Row(f"{count:,} small files, a file", threads, [timing], figures)


CASES = {"jobs-jpeg": jpeg_case, "jobs-camera": camera_case, "jobs-many": many_case}
