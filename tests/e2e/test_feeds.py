"""Feeds: cameras and readers with no client code."""

import contextlib
import itertools
import os
import shutil
import socket
import subprocess
import threading
import time

import numpy as np
import pytest
from daemons import connect, read_exactly, wait_until
from support import ROOT, kiln, largest_difference, noise
from videos import Y4mReader, flat, jpeg, split_jpegs, y4m
from wire import ADD

VTEST = ROOT / "build/vtest.avi"


@pytest.fixture
def start_feed(start_daemon):
    def start(*lines, flags=("--interpret",), pipeline="add", **options):
        config = f"[feed cam]\npipeline = {pipeline}\ninput = cam.in\noutput = cam.out\n"
        return start_daemon(*flags, config=config + "\n".join(lines), specs={"add": ADD}, **options)

    return start


@contextlib.contextmanager
def reading(daemon):
    with connect(daemon.folder / "cam.out") as peer, peer.makefile("rb") as file:
        yield Y4mReader(file)


def film(daemon, data):
    """A camera that connects, sends, and waits until the feed has let it go."""
    with connect(daemon.folder / "cam.in") as camera, contextlib.suppress(ConnectionError):
        camera.sendall(data)
        camera.shutdown(socket.SHUT_WR)
        camera.recv(1)


def feed_of(daemon):
    return daemon.status()["feeds"][0]


def calibration(width, height, k1=0.0):
    return (
        f"image_width: {width}\nimage_height: {height}\ndistortion_model: plumb_bob\n"
        f"camera_matrix: {{rows: 3, cols: 3, data: [{width}, 0, {width / 2}, 0, {width}, "
        f"{height / 2}, 0, 0, 1]}}\n"
        f"distortion_coefficients: {{rows: 1, cols: 5, data: [{k1}, 0, 0, 0, 0]}}\n"
    )


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
@pytest.mark.parametrize("video", ["drawn", "vtest"])
def test_ffmpeg_through_a_feed_to_a_fast_and_a_slow_reader(start_feed, tmp_path, video):
    if video == "vtest" and not VTEST.exists():
        pytest.skip("make build/vtest.avi fetches the video")
    count = int(os.environ.get("KILN_TEST_VIDEO_FRAMES", 60))
    source = ["-i", VTEST] if video == "vtest" else ["-f", "lavfi", "-i", "testsrc2=s=768x576"]
    ffmpeg = ["ffmpeg", "-v", "error", *source, "-frames:v", str(count), "-pix_fmt", "yuv420p"]
    ffmpeg += ["-f", "yuv4mpegpipe"]
    (tmp_path / "lens.yaml").write_text(calibration(768, 576, -0.3))
    setting = f"calibration={tmp_path}/lens.yaml"
    daemon = start_feed(f"set = {setting}", pipeline="rectify", flags=())
    slow_frames, done = [], threading.Event()

    def read_slowly():
        for frame in slow.frames():
            slow_frames.append(frame.tobytes())
            done.wait(1)

    with reading(daemon) as fast, reading(daemon) as slow:
        slow_thread = threading.Thread(target=read_slowly)
        slow_thread.start()
        with subprocess.Popen([*ffmpeg, f"unix:{daemon.folder}/cam.in"]) as camera:
            results = list(itertools.islice(fast.frames(), count))
        wait_until(lambda: feed_of(daemon)["frames"] == count)  # a result may outrun its counts
        dropped = feed_of(daemon)["dropped"]
        done.set()
        daemon.stop()
        slow_thread.join()
    assert camera.returncode == 0

    subprocess.run([*ffmpeg, tmp_path / "in.y4m"], check=True)
    kiln("run", "rectify", tmp_path / "in.y4m", "-o", tmp_path / "out.y4m", "--set", setting)
    with (tmp_path / "out.y4m").open("rb") as file:
        reference = Y4mReader(file)
        expected = [frame.tobytes() for frame in reference.frames()]
    assert fast.header == reference.header
    assert len(expected) == count
    assert [frame.tobytes() for frame in results] == expected
    assert 0 < dropped == count - len(slow_frames)
    remaining = iter(expected)
    assert all(frame in remaining for frame in slow_frames)  # whole frames, in order
    assert slow_frames[-1] == expected[-1]


def test_a_feed_survives_its_cameras(start_feed):
    daemon = start_feed("set = step = 2", http=True)
    with reading(daemon) as reader:
        film(daemon, y4m([flat(1), flat(2)]))
        film(daemon, y4m([flat(3), flat(4)])[:-5])
        assert feed_of(daemon)["errors"] == 1
        film(daemon, b"this is no video at all, and it goes on" * 10)
        assert feed_of(daemon)["error"]
        film(daemon, b"")
        film(daemon, y4m([flat(5), flat(6, 3, 5), flat(7)]))
        frames = [reader.read() for _ in range(6)]
        assert daemon.metric("kiln_feed_readers") == 1
    assert [frame[0, 0] for frame in frames] == [3, 4, 5, 7, 8, 9]
    assert [frame.shape for frame in frames[-3:]] == [(6, 8), (3, 5), (6, 8)]
    assert daemon.metric('kiln_feed_frames_total{feed="cam"}') == 6
    assert (feed_of(daemon)["errors"], feed_of(daemon)["error"]) == (2, None)
    assert "feed cam" in kiln("status", "--socket", daemon.socket).stdout


def test_a_new_camera_takes_over_from_a_silent_one(start_feed):
    daemon = start_feed()
    with reading(daemon) as reader, connect(daemon.folder / "cam.in") as hung:
        hung.sendall(y4m([flat(1), flat(2)])[:-1])
        assert reader.read()[0, 0] == 2
        film(daemon, y4m([flat(10)]))
        assert reader.read()[0, 0] == 11


def test_raw_frames_and_another_way_out(start_feed):
    frames = noise((3, 4, 6, 3))
    daemon = start_feed("format = bgr8", "size = 6x4")
    with connect(daemon.folder / "cam.out") as reader:
        film(daemon, frames.tobytes())
        assert read_exactly(reader, frames.size) == (frames + 1).tobytes()
    daemon = start_feed("format = gray8", "size = 8x6", "to = y4m")
    with reading(daemon) as reader:
        film(daemon, flat(1).tobytes())
        assert np.array_equal(reader.read(), flat(2))


def test_mjpeg_leaves_as_mjpeg_and_a_damaged_frame_fails_alone(start_feed):
    daemon = start_feed("set = step=50")
    good = jpeg(np.full((16, 24, 3), (10, 90, 170), np.uint8))
    damaged = jpeg(noise((64, 64, 3)))
    with connect(daemon.folder / "cam.out") as reader:
        film(daemon, good + damaged[:2000] + b"\xff\xd9" + jpeg(flat(100, 8, 8)))
        assert feed_of(daemon)["errors"] == 1
        daemon.stop()
        colour, gray = split_jpegs(read_exactly(reader, 1 << 20))
    assert largest_difference(colour, np.full((16, 24, 3), (60, 140, 220))) <= 3
    assert largest_difference(gray, flat(150, 8, 8)) <= 1


def test_a_feed_s_files_are_watched_and_follow_a_new_size(start_feed):
    daemon = start_feed("set = calibration=lens.yaml", pipeline="rectify")
    lens = daemon.folder / "lens.yaml"
    assert "lens.yaml" in wait_until(lambda: feed_of(daemon)["error"])
    lens.write_text(calibration(8, 6))
    wait_until(lambda: daemon.status()["streams"])
    with reading(daemon) as reader:
        film(daemon, y4m([flat(1)]))
        assert np.array_equal(reader.read(), flat(1))

        lens.write_text("broken: [")
        wait_until(lambda: daemon.status()["streams"][0]["error"])
        film(daemon, y4m([flat(2)]))
        assert np.array_equal(reader.read(), flat(2))

        film(daemon, y4m([flat(3, 12, 16)]))
        assert "16x12" in feed_of(daemon)["error"]
        assert "8x6" in feed_of(daemon)["error"]
        lens.write_text(calibration(16, 12))
        wait_until(lambda: film(daemon, y4m([flat(4, 12, 16)])) or not feed_of(daemon)["error"])
        assert np.array_equal(reader.read(), flat(4, 12, 16))
        assert daemon.status()["streams"][0]["error"] is None


def test_under_the_newest_policy_the_camera_never_waits_for_a_reader(start_feed):
    daemon = start_feed("policy = newest", flags=(), http=True)
    with reading(daemon) as reader:
        film(daemon, y4m([flat(number, 1000, 1500) for number in range(1, 41)]))
        numbers = [reader.read()[0, 0] - 1]
        while numbers[-1] != 40:
            numbers.append(reader.read()[0, 0] - 1)
    assert len(numbers) <= 2
    assert feed_of(daemon)["dropped"] == 40 - len(numbers)
    assert daemon.metric("kiln_frames_dropped_total") == 40 - len(numbers)


def test_stuck_readers_cost_a_reader_nothing_and_stay_inside_the_budget(start_feed):
    daemon = start_feed(flags=("--memory", "32M"))
    with contextlib.ExitStack() as stack:
        reader = stack.enter_context(reading(daemon))
        camera = stack.enter_context(connect(daemon.folder / "cam.in"))
        for number in range(24):
            stack.enter_context(connect(daemon.folder / "cam.out"))  # each holds another frame
            camera.sendall(y4m([flat(number, 1000, 1800)]))
            assert np.array_equal(reader.read(), flat(number + 1, 1000, 1800))
        assert "a stuck reader is cut off" in daemon.log


def test_a_reader_past_the_limit_is_turned_away(start_feed):
    daemon = start_feed("max-readers = 1")
    with reading(daemon) as first, reading(daemon) as second:
        assert second.read() is None
        film(daemon, y4m([flat(1)]))
        assert first.read()[0, 0] == 2


def test_sigterm_delivers_the_frames_that_were_read(start_feed):
    daemon = start_feed(flags=())
    with reading(daemon) as reader, connect(daemon.folder / "cam.in") as camera:
        camera.sendall(y4m([flat(number, 1000, 1500) for number in range(2)]))
        wait_until(lambda: feed_of(daemon)["frames"] == 2)
        daemon.process.terminate()
        time.sleep(0.05)
        assert [frame[-1, -1] for frame in reader.frames()] == [1, 2]
    daemon.wait()
    assert not list(daemon.folder.glob("cam.*"))
