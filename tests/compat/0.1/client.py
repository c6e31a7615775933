"""client.py SOCKET prints 4, 5, 6 and "refused"."""

import sys

import kiln
import numpy as np

frame = np.ones((2, 4), np.uint8)
with kiln.connect(sys.argv[1]) as daemon:
    with daemon.open("offset", add=3, policy="every", in_flight=2, label="old") as stream:
        print(stream.process(frame)[1, 3])

        stream.set(add=4)
        stream.submit(frame, sequence=7, timestamp=8)
        result = stream.receive(timeout=60)
        assert (result.sequence, result.timestamp, result.dropped_total) == (7, 8, 0)
        print(result.image[1, 3])

        source, out = stream.buffer(frame.shape), stream.buffer(frame.shape, np.uint8)
        source[:] = 2
        stream.process(source, out=out)
        print(out[1, 3])
        assert list(stream.info.params) == ["add"]
    try:
        daemon.open("absent")
    except kiln.NotFoundError:
        print("refused")
