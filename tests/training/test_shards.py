from itertools import islice

import numpy as np
import pytest
from support.datasets import VIVID, colour_questions, read_lines, write_lines
from support.videos import colour_of, coloured

import vidloci
from vidloci.data import from_jpegs
from vidloci.training.tstar._data import ShardData
from vidloci.training.tstar._samples import read_shard


@pytest.fixture
def shard(tiny, tmp_path):
    return lambda *settings: vidloci.make_shards(
        vidloci.load_config(*tiny, f"data.shards={tmp_path / 'shards'}", "search.rounds=1", *settings)
    )


def samples_in(folder):
    """Each question's last sample."""
    samples = (sample for path in sorted(folder.glob("*.tar")) for sample in read_shard(path))
    return list({sample.id: sample for sample in samples if sample.cells}.values())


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
        assert sample.timeline.times_s[sample.places].tolist() == list(sample.times_s)
        logits = sample.inputs().features[0, :, 0]
        assert np.array_equal(logits > logits.max() - 2, sample.span_numbers > 0)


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
        samples = [each for each in read_shard(path) if each.cells]
        present = {sample.options[sample.answer] for sample in samples}
        assert len(present) == 2
        for sample in samples:
            right = sample.options[sample.answer]
            assert set(sample.options) & present == {right}
            assert sample.evidence == tuple(
                colour_of(each[:, 100:-100]) == right for each in from_jpegs(sample.cells)
            )


def test_the_span_of_what_came_after_labels_no_query(shard, tmp_path):
    questions = colour_questions(tmp_path, (2,))
    first, second = read_lines(questions)
    write_lines(questions, [first, second | {"question": "What is green after the yellow screen?"}])
    samples = samples_in(shard(f"data.source={questions}", "data.validation_share=0"))
    assert {(each.id, bool(each.spans)) for each in samples} == {(first["id"], True), (second["id"], False)}


def test_a_failed_attempt_does_not_choose_the_next_ones_head(shard, tmp_path):
    source = f"data.source={colour_questions(tmp_path, (2,))}"
    with pytest.raises(vidloci.VidlociError):
        shard(source, "data.validation_share=0", "data.features=detector", f"detector.model={tmp_path}")
    assert [bool(each.timeline) for each in samples_in(shard(source, "data.validation_share=0"))] == [
        True
    ] * 2


def test_only_a_share_of_the_questions_keep_their_frames(shard, tmp_path):
    source = f"data.source={colour_questions(tmp_path, (6, 6, 6))}"
    assert 3 < len(samples_in(shard(source, "data.validation_share=0", "data.reward_share=0.5"))) < 15


@pytest.mark.parametrize(("processes", "workers"), [(1, 2), (2, 0), (4, 0)])
def test_processes_and_workers_split_the_shards_and_never_run_out(shard, tmp_path, processes, workers):
    folder = shard(f"data.source={colour_questions(tmp_path, (2, 3, 1))}", "data.validation_share=0")
    data = ShardData(None, bool, [], 9, vidloci.load_config("train.batch_size=4", f"train.workers={workers}"))
    seen = []
    for rank in range(processes):
        batches = list(islice(data.loader(sorted(folder.glob("*.tar")), rank, processes, 0), 10))
        assert [len(batch.inputs.features) for batch in batches] == [4] * 10
        seen.append({sample.id for batch in batches for sample in batch.samples})
    assert len(set.union(*seen)) == sum(map(len, seen[:3])) == 6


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
