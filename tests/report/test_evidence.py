import sys

import numpy as np
import pytest
from support.videos import encode

import vidloci


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_on_a_full_disk_each_file_is_whole_or_absent(engine, tmp_path):
    import resource

    noise = np.random.default_rng(0).integers(0, 256, (8, 96, 128, 3), np.uint8)
    video = encode(tmp_path / "a.mp4", list(noise), fps=4)
    found = engine("search.k=1").search(video, "red")
    jpeg, clip = (path.read_bytes() for path in vidloci.save_evidence(found, tmp_path / "whole", video=video))
    assert len(jpeg) < len(clip) // 2
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in (len(jpeg) // 2, len(jpeg) - 1, len(clip) // 2, len(clip) - 1):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(vidloci.VidlociError, match="cannot be written"):
                vidloci.save_evidence(found, tmp_path / str(room), video=video)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        kept = [path.read_bytes() for path in (tmp_path / str(room)).iterdir()]
        assert kept == ([jpeg] if room > len(jpeg) else [])
