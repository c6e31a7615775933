"""Softens frames on a daemon.

PYTHONPATH=daemon/client/python python3 daemon/client/examples/soften.py [SOCKET]
"""

import sys

import kiln
import numpy as np

path = sys.argv[1] if len(sys.argv) > 1 else None
with kiln.connect(path) as daemon, daemon.open("soften", radius=1) as stream:
    frame = np.zeros((480, 640), np.uint8)
    frame[240, 320] = 225
    print("radius 1:", stream.process(frame)[240, 320])

    # Arrays that the daemon shares are never copied: let the camera fill one.
    source, result = stream.buffer(frame.shape), stream.buffer(frame.shape)
    source[240, 320] = 225
    stream.set(radius=2)
    stream.process(source, out=result)
    print("radius 2:", result[240, 320])
