"""Cost on a video ten times as long, on 4K HEVC, and on ten times as many files, as ratios.

python benchmarks/scale.py search|map VIDEO
python benchmarks/scale.py files CLIP
"""

import sys
import tempfile
from itertools import islice
from pathlib import Path

import av
from measuring import cold_cache, copy_with_padding, print_row, run_vidloci, warm_up

EXCERPT_S = 10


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


def copies(source: Path, folder: Path, count: int) -> Path:
    folder.mkdir()
    for number in range(count):
        copy_with_padding(source, folder / f"{number}.mp4", number)
    return folder


def excerpt(source: Path, target: Path, codec: str, width: int) -> Path:
    """With a keyframe every second, as cameras record."""
    with av.open(source) as video, av.open(target, "w") as output:
        fps = round(float(video.streams.video[0].guessed_rate))
        options = {"preset": "ultrafast", "g": str(fps), "x265-params": "log-level=none:open-gop=0"}
        stream = output.add_stream(codec, fps, options)
        stream.width, stream.height, stream.pix_fmt = width, width * 9 // 16, "yuv420p"
        for frame in islice(video.decode(video=0), EXCERPT_S * fps):
            frame.pict_type = av.video.frame.PictureType.NONE
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return target


def compare(command: str, videos: dict[str, Path]) -> None:
    first = None
    for name, video in videos.items():
        with cold_cache() as folder:
            rest = ["a person opens a door"] if command == "search" else ["-o", folder / "palace.json"]
            run = run_vidloci(command, video, *rest)
        first = first or run
        seconds = f"{run.seconds:.1f} ({run.seconds / first.seconds:.1f}x)"
        print_row([name, seconds, f"{run.peak_mb:.0f} ({run.peak_mb / first.peak_mb:.2f}x)"])


def main(command: str, video: Path) -> None:
    warm_up()
    print_row(["Video", "Seconds", "Peak MB"], header=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if command == "files":
            compare(
                "search", {f"{count} files": copies(video, folder / str(count), count) for count in (20, 200)}
            )
            return
        compare(command, {"as it is": video, "ten times over": repeat(video, folder / "long.mp4", 10)})
        if command == "search":
            kinds = {"360p H.264": ("libx264", 640), "4K HEVC": ("libx265", 3840)}
            short = {kind: excerpt(video, folder / f"{kind}.mp4", *how) for kind, how in kinds.items()}
            long = {
                f"5 min of {k}": repeat(path, folder / f"5 {k}.mp4", 300 // EXCERPT_S)
                for k, path in short.items()
            }
            compare(command, long)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
