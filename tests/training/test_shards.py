import pytest
from support.datasets import VIVID, colour_questions, read_lines
from support.videos import colour_of, coloured

import vidloci
from vidloci.data import from_jpegs, read_shard
from vidloci.training._stream import batches


@pytest.fixture
def shard(tiny, tmp_path):
    return lambda *settings: vidloci.make_shards(
        vidloci.load_config(*tiny, f"data.shards={tmp_path / 'shards'}", "search.rounds=1", *settings)
    )


def samples_in(folder):
    return [sample for path in sorted(folder.glob("*.tar")) for sample in read_shard(path)]


def test_shards_hold_a_real_round_with_its_frames_and_labels(shard, tmp_path):
    folder = shard(f"data.source={colour_questions(tmp_path, (3, 3, 3))}")
    samples, held_out = samples_in(folder), read_lines(folder / "validation-000000.jsonl")
    assert len(samples) == 6
    assert held_out[0]["id"].split(".")[0] not in {sample.id.split(".")[0] for sample in samples}
    for sample in samples:
        shows_it = tuple(
            colour_of(each) == sample.options[sample.answer] for each in from_jpegs(sample.cells)
        )
        assert sample.evidence == shows_it
        assert shows_it[sample.features[0, :, 0].argmax()]


def test_jobs_split_the_work_and_finished_work_is_kept(shard, tiny, tmp_path):
    source = f"data.source={colour_questions(tmp_path, (2, 2, 2, 2))}"
    folder = shard(source, "data.jobs=2", "data.job=1")
    (first,) = folder.glob("*.tar")
    written = first.stat().st_mtime_ns
    with pytest.raises(vidloci.VidlociError, match="unfinished"):
        vidloci.train_tstar(vidloci.load_config(*tiny, f"data.shards={folder}"))
    assert len(samples_in(shard(source))) == 6
    assert first.stat().st_mtime_ns == written
    with pytest.raises(vidloci.VidlociError, match=r"different search\.grid"):
        shard(source, "search.grid=2")


def test_captioned_clips_become_episodes_whose_distractors_are_absent(shard, tmp_path):
    for colour in VIVID:
        coloured(tmp_path / f"{colour}.mp4", 6, [(colour, 0, 6)])
    rows = [f"{colour}.mp4,the {colour},train" for colour in VIVID]
    (tmp_path / "captions.csv").write_text("\n".join(["video,caption,split", *rows, "absent.mp4,unused,val"]))
    source = f"data.source={tmp_path / 'captions.csv'}"
    folder = shard(source, "data.split=train", "data.episode_s=12", "data.validation_share=0")
    assert len(list(folder.glob("episodes/*.mp4"))) == 3
    for path in folder.glob("*.tar"):
        samples = list(read_shard(path))
        present = {sample.options[sample.answer] for sample in samples}
        assert len(present) == 2
        for sample in samples:
            right = sample.options[sample.answer]
            assert set(sample.options) & present == {right}
            assert sample.evidence == tuple(
                colour_of(each[:, 100:-100]) == right for each in from_jpegs(sample.cells)
            )


def test_each_rank_gets_its_own_endless_stream_even_from_one_shard(shard, tmp_path):
    shards = list(
        shard(f"data.source={colour_questions(tmp_path, (6,))}", "data.validation_share=0").glob("*.tar")
    )
    first, second = ([sample.id for sample in next(batches(shards, 18, seed))] for seed in "ab")
    assert first != second
    assert sorted(first) == sorted(second) == sorted(list(set(first)) * 3)


def test_a_damaged_shard_is_named(shard, tmp_path):
    (path,) = shard(f"data.source={colour_questions(tmp_path, (2,))}", "data.validation_share=0").glob(
        "*.tar"
    )
    path.write_bytes(path.read_bytes()[:2200])
    with pytest.raises(vidloci.VidlociError, match=r"train-000000\.tar"):
        list(read_shard(path))
    path.unlink()
    assert (
        len(samples_in(shard(f"data.source={tmp_path / 'questions.jsonl'}", "data.validation_share=0"))) == 2
    )
