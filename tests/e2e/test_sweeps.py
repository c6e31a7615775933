"""Each allocation, mapping, write and rename fails in turn, and so do descriptors and the compiler.

A task must give the right result or name the cause, and must then work. The daemon's exit checks
for leaked mappings, and under ASan for leaked memory.
"""

import contextlib
import itertools
import os
import re
import resource
import signal
import time
from concurrent.futures import ThreadPoolExecutor, wait

import kiln
import numpy as np
import pytest
from batches import INVERT, assert_inverted, files_in, load, pictures
from daemons import wait_until
from support import BUILD, noise

COUNTING, FIRST, LAST, CALLS, SECONDS_AHEAD = range(5)  # as in tests/sweep/failing_calls.c
CAUSE = re.compile("memory|No space left|Too many open files|thread|descriptor")
FRAME = noise((24, 40, 3))
ROUNDS = itertools.count(1)

CAMERA = """input f
straight = remap(border(f, 0), lens("camera.txt"))
output o = box(lookup(straight, lut("look.cube")), 1)
"""
NEGATIVE = "LUT_3D_SIZE 2\n" + "".join(f"{~i & 1} {~i >> 1 & 1} {~i >> 2 & 1}\n" for i in range(8))


class Rig:
    def __init__(self, start_daemon, folder, **environment):
        self.control = np.memmap(folder / "control", np.int64, "w+", shape=5)
        self.root = folder / "root"
        self.inputs = pictures(self.root / "in", 2)
        environment |= {"KILN_SWEEP": str(folder / "control")}
        flags = "--root", self.root, "--cache", folder / "cache"
        options = {"program": "tests/kilnd-failing", "env": os.environ | environment}
        self.daemon = start_daemon(*flags, specs={"invert": INVERT}, **options)
        self.idle = len(self.descriptors()) + 1  # its first client makes it keep a spare
        self.client = kiln.connect(self.daemon.socket)
        self.lift = lambda: None  # ends the fault

    def descriptors(self):
        return {int(name) for name in os.listdir(f"/proc/{self.daemon.process.pid}/fd")}

    def attempt(self, task):
        """Returns whether it was refused. With no memory for an answer, the daemon hangs up."""
        try:
            task(self)
        except kiln.DisconnectedError as error:
            assert "does not answer" not in str(error)
            assert self.daemon.process.poll() is None, self.daemon.log
        except kiln.Error as error:
            assert CAUSE.search(str(error)), error
        else:
            return False
        return True

    @contextlib.contextmanager
    def leaking_no_descriptor(self, task):
        task(self)
        before = len(self.descriptors())
        yield
        wait_until(
            lambda: len(self.descriptors()) <= before and not self.daemon.status()["streams"]
        )


def compile_and_run(rig):
    step = next(ROUNDS)
    with rig.client.open(text=f"input f\noutput o(x, y, c) = i32(f(x, y, c)) * {step}\n") as stream:
        assert np.array_equal(stream.process(FRAME), FRAME.astype(np.int32) * step)


def load_bind_and_run(rig):
    """New contents make a new plan each time. The lens is perfect, and the look is a negative."""
    files = {"camera.txt": "1 PINHOLE 40 24 32 32 20 12\n", "look.cube": NEGATIVE}
    files = {name: f"# {next(ROUNDS)}\n{text}".encode() for name, text in files.items()}
    windows = np.lib.stride_tricks.sliding_window_view(255 - FRAME, (3, 3), axis=(0, 1))
    want = np.round(windows.mean(axis=(3, 4)))
    with rig.client.open(text=CAMERA, files=files) as stream:
        stream.submit(FRAME)
        assert np.array_equal(stream.receive(60).image[1:-1, 1:-1], want)
        source, result = stream.buffer(FRAME.shape), stream.buffer(FRAME.shape)
        source[:] = FRAME
        stream.update(files={"look.cube": files["look.cube"] + b"\n"})
        assert np.array_equal(stream.process(source, out=result)[1:-1, 1:-1], want)


def wait_for_job(rig, job_id):
    """Asks only while the daemon is quiet, so that asking is not what fails."""
    for asked in itertools.count():
        assert asked < 6000, "the job never ended"
        calls = None
        while calls != (calls := rig.control[CALLS]):
            time.sleep(0.005)
        if calls >= rig.control[FIRST] or asked > 10:
            rig.lift()
        counting, rig.control[COUNTING] = rig.control[COUNTING], 0
        job = rig.client.command("job", {"id": job_id})
        rig.control[COUNTING] = counting
        if job["state"] not in ("queued", "running"):
            return job


def run_job(rig):
    """A job that was accepted loses nothing: a retry finishes it."""
    out = rig.root / f"out{next(ROUNDS)}"
    order = {"pipeline": "invert", "inputs": [str(rig.root / "in")], "output": str(out)}
    job = wait_for_job(rig, rig.client.command("submit", order)["id"])
    rig.lift()
    if job["state"] != "done":
        reasons = [failure["reason"] for failure in job["failures"]] or [job["error"]]
        assert all(map(CAUSE.search, reasons)), job
        for name in files_in(out) & set(rig.inputs):
            assert np.array_equal(load(out / name), 255 - rig.inputs[name])
        rig.client.command("retry", {"id": job["id"]})
        again = wait_for_job(rig, job["id"])
        assert again["state"] == "done", f"{job}, and then {again}"
    assert_inverted(out, rig.inputs)


TASKS = [compile_and_run, load_bind_and_run, run_job]


@pytest.mark.parametrize(
    ("task", "lasting"), [*((task, False) for task in TASKS), *((task, True) for task in TASKS[1:])]
)
def test_each_call_fails_in_turn(start_daemon, tmp_path, task, lasting):
    """A lasting fault also fails every later call."""
    rig = Rig(start_daemon, tmp_path)
    rig.lift = lambda: rig.control.put(COUNTING, 0)
    refused = 0
    with rig.leaking_no_descriptor(task):
        for call in itertools.count(1):
            rig.control[FIRST : CALLS + 1] = call, 1 << 60 if lasting else call, 0
            rig.control[COUNTING] = 1
            was_refused = rig.attempt(task)
            rig.lift()
            if rig.control[CALLS] < call:
                assert not was_refused
                break
            refused += was_refused
            (load_bind_and_run if task is compile_and_run else task)(rig)
    print(f"{task.__name__}: {call - 1} faults, {refused} refusals")
    assert refused > 10
    assert not list((tmp_path / "cache").rglob("*.tmp"))


@pytest.mark.parametrize("task", TASKS)
def test_descriptors_run_out_at_each_step(start_daemon, tmp_path, task):
    rig = Rig(start_daemon, tmp_path)
    pid = rig.daemon.process.pid
    usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    rig.lift = lambda: resource.prlimit(pid, resource.RLIMIT_NOFILE, usual)
    rig.control[FIRST] = 1 << 60
    refused = 0
    with rig.leaking_no_descriptor(task):
        for limit in range(rig.idle, rig.idle + 8):
            resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, usual[1]))
            refused += rig.attempt(task)
            rig.lift()
            task(rig)
    assert refused > 0


@pytest.mark.parametrize(
    ("fate", "error", "words"),
    [
        ("killed", kiln.Error, "ended on signal 9"),
        ("hung", kiln.LimitError, "more than 60 seconds"),
    ],
)
def test_the_compiler_is_killed_or_hangs(start_daemon, tmp_path, fate, error, words):
    script, stall, pid = tmp_path / "compiler", tmp_path / "stall", tmp_path / "pid"
    script.write_text(
        f'#!/bin/sh\n[ -e "{stall}" ] || exec "{BUILD}/kiln-llvm"\n'
        f'echo $$ > "{stall}"; mv "{stall}" "{pid}"; exec sleep 600\n'
    )
    script.chmod(0o755)
    rig = Rig(start_daemon, tmp_path, KILN_LLVM=str(script))
    with rig.client.open("invert") as camera, ThreadPoolExecutor() as pool:
        camera.process(FRAME)
        stall.touch()
        waiting = pool.submit(compile_and_run, rig)
        wait_until(pid.exists)
        child = int(pid.read_text())
        assert np.array_equal(camera.process(FRAME), 255 - FRAME)
        if fate == "killed":
            os.kill(child, signal.SIGKILL)
        while fate == "hung" and not wait([waiting], 0.1).done:
            rig.control[SECONDS_AHEAD] += 61
        with pytest.raises(error, match=words):
            waiting.result(60)
    assert not os.path.exists(f"/proc/{child}")
    rig.control[SECONDS_AHEAD] = 0
    compile_and_run(rig)
