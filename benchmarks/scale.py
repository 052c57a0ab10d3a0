"""The first question's cost on a video ten times as long, and on 4K HEVC, as ratios to the video itself.

python benchmarks/scale.py VIDEO
"""

import json
import sys
import tempfile
from itertools import islice
from pathlib import Path

import av
from measuring import cold_cache, print_row, run_vidloci, warm_up

EXCERPT_S = 30


def repeat(source: Path, target: Path, times: int) -> Path:
    with av.open(target, "w") as output:
        for number in range(times):
            with av.open(source) as video:
                pictures = video.streams.video[0]
                stream = output.streams[0] if number else output.add_stream_from_template(pictures)
                for packet in filter(lambda packet: packet.size, video.demux(pictures)):
                    packet.pts += number * pictures.duration
                    packet.dts += number * pictures.duration
                    packet.stream = stream
                    output.mux(packet)
    return target


def excerpt(source: Path, target: Path, codec: str, width: int) -> Path:
    """With a keyframe every second, as cameras record."""
    with av.open(source) as video, av.open(target, "w") as output:
        fps = round(video.streams.video[0].guessed_rate)
        options = {"preset": "ultrafast", "g": str(fps), "x265-params": "log-level=none:open-gop=0"}
        stream = output.add_stream(codec, fps, options)
        stream.width, stream.height, stream.pix_fmt = width, width * 9 // 16, "yuv420p"
        for frame in islice(video.decode(video=0), EXCERPT_S * fps):
            frame.pict_type = av.video.frame.PictureType.NONE
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return target


def compare(videos: dict[str, Path]) -> None:
    first = None
    for name, video in videos.items():
        with cold_cache():
            run = run_vidloci("search", video, "a person opens a door", "--json")
        first = first or run
        seconds = f"{run.seconds:.1f} ({run.seconds / first.seconds:.1f}x)"
        memory = f"{run.peak_mb:.0f} ({run.peak_mb / first.peak_mb:.2f}x)"
        print_row([name, seconds, memory, json.loads(run.output)["cost"]["frames_decoded"]])


def main(video: Path) -> None:
    warm_up()
    print_row(["Video", "First question, s", "Peak MB", "Frames decoded"], header=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compare({"as it is": video, "ten times over": repeat(video, folder / "long.mp4", 10)})
        kinds = {"360p H.264": ("libx264", 640), "4K HEVC": ("libx265", 3840)}
        short = {kind: excerpt(video, folder / f"{kind}.mp4", *how) for kind, how in kinds.items()}
        compare(
            {f"5 min of {kind}": repeat(path, folder / f"5 {kind}.mp4", 10) for kind, path in short.items()}
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
