import pytest
from scipy.special import logit
from support.datasets import write_lines
from support.videos import coloured

import vidloci
from vidloci.training.words import _train


@pytest.mark.pretrained
def test_words_that_mislead_are_trusted_less_than_words_that_help(command, tiny, tmp_path, monkeypatch):
    # The shipped sentences of 13 languages would take most of the time, and teach nothing about English.
    monkeypatch.setattr(_train, "_in_other_languages", lambda *_: [])
    english = vidloci.Config().tracks.meaning_model
    models = (f"tracks.meaning_model={english}", f"tracks.multilingual_model={english}")
    things = ["walrus", "teapot", "bicycle", "lantern", "volcano"]
    video = coloured(tmp_path / "talk.mp4", 60, [])
    cues = (
        f"{n + 1}\n00:00:{12 * n:02},000 --> 00:00:{12 * n + 4:02},000\nHere is a {thing}.\n"
        for n, thing in enumerate(things)
    )
    video.with_suffix(".srt").write_text("\n".join(cues))

    def lead_after_training(name, shift):
        starts_s = [12 * ((n + shift) % 5) for n in range(5)]
        lines = [
            {"id": thing, "video": video.name, "question": thing, "spans": [[start_s, start_s + 4]]}
            for thing, start_s in zip(things, starts_s, strict=True)
        ]
        places = (
            f"data.source={write_lines(tmp_path / f'{name}.jsonl', lines)}",
            f"train.out={tmp_path / name}",
        )
        status, _, errors = command("train", "words", *tiny, *models, *places)
        assert status == 0, errors
        config = vidloci.load_config(*tiny, f"tracks.checkpoint={tmp_path / name}")
        belief = vidloci.Engine(config).search(video, "volcano").belief
        return logit(max(score for time_s, score in belief if time_s > 48)) - logit(belief[0][1])

    assert lead_after_training("right", 0) > lead_after_training("wrong", 2) + 2
