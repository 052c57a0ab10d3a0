"""The text subtitles stored inside a video file."""

from pathlib import Path

import av
from av.subtitles.subtitle import AssSubtitle

from vidloci.core import Subtitle, VidlociError
from vidloci.video._container import open_container, picture_stream


def embedded_subtitles(path: Path) -> list[Subtitle]:
    """The first text track, timed from the first frame. Tracks made of pictures are left out."""
    with open_container(path) as container:
        tracks = [
            s for s in container.streams.subtitles if s.codec_context and s.codec_context.codec.text_sub
        ]
        if not tracks:
            return []
        pictures = picture_stream(container, path)
        origin_s = float((pictures.start_time or 0) * (pictures.time_base or 0))
        subtitles = []
        try:
            for packet in container.demux(tracks[0]):
                if packet.pts is None or packet.time_base is None:
                    continue
                lines = [part.dialogue for part in packet.decode() if isinstance(part, AssSubtitle)]
                if text := " ".join(b" ".join(lines).decode(errors="replace").split()):
                    start_s = float(packet.pts * packet.time_base) - origin_s
                    end_s = start_s + float((packet.duration or 0) * packet.time_base)
                    subtitles.append(Subtitle(start_s, end_s, text))
        except av.FFmpegError as error:
            message = f"{path}: its subtitle track is damaged ({error.strerror}); set search.subtitles=false"
            raise VidlociError(message) from error
    return subtitles
