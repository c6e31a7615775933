"""The manual's GStreamer command, with a file in place of the camera."""

import contextlib
import re
import subprocess

import numpy as np
from daemons import Daemon, connect, read_exactly
from support import ROOT

FRAMES, HEIGHT, WIDTH = 5, 48, 64


def test_gstreamer_feeds_the_daemon(tmp_path):
    frames = np.full((FRAMES, HEIGHT * 3 // 2, WIDTH), 128, np.uint8)
    frames[:, :HEIGHT] = np.random.default_rng(1).integers(16, 236, (FRAMES, HEIGHT, WIDTH))
    (tmp_path / "frames").write_bytes(frames.tobytes())
    camera = f"filesrc location=frames ! rawvideoparse format=i420 width={WIDTH} height={HEIGHT}"
    command = re.search(r"gst-launch-1\.0 .*", (ROOT / "docs/cameras.md").read_text())[0]
    config = "[feed front]\npipeline = mirror\ninput = front.in\noutput = front.out\nto = raw\n"
    with contextlib.closing(Daemon(config=config)) as daemon:
        (daemon.pipelines / "mirror.kiln").write_text("input f\noutput o = flip_x(f)\n")
        with connect(daemon.start().folder / "front.out") as reader:
            command = command.replace("v4l2src", camera).replace("/run/kiln", str(daemon.folder))
            subprocess.run(command, shell=True, cwd=tmp_path, timeout=60, check=True)
            got = np.frombuffer(read_exactly(reader, frames.size), np.uint8).reshape(frames.shape)
    assert np.abs(got.astype(int) - frames[..., ::-1]).max() <= 1
