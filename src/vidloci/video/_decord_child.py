"""The process in which decord runs. It reads a JSON request and writes raw RGB frames."""

import json
import sys


def main() -> None:
    import decord

    request, output = json.load(sys.stdin), sys.stdout.buffer
    reader = decord.VideoReader(request["path"], fault_tol=0)
    for frame in request["frames"]:
        pixels = reader[frame].asnumpy()[..., :3]  # some small widths come with extra channels
        output.write(b"%d %d\n" % (pixels.shape[1], pixels.shape[0]) + pixels.tobytes())
        output.flush()


if __name__ == "__main__":
    main()
