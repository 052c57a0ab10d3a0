"""Record real searches as shards, so that a head trains on what it will see. It resumes."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

from vidloci.core import (
    NO_NEW_TRACKS,
    Config,
    Cost,
    Floats,
    Query,
    Request,
    VidlociError,
    changed_settings,
    content_stamp,
    digest,
    track,
)
from vidloci.data import Example, to_jpeg, write_questions
from vidloci.engine import Pipeline
from vidloci.models import Models
from vidloci.recording import Recording
from vidloci.search import (
    CHANNELS_RECIPE,
    MOMENT_RECIPE,
    STATISTICS_RECIPE,
    Cells,
    Head,
    Scorer,
    SearchResult,
    feature_settings,
    untrained_network,
    with_encoder_of,
)
from vidloci.training._shards import Shard, shards_folder, write_missing
from vidloci.training._slurm import requeuing
from vidloci.training.tstar._architectures import ARCHITECTURES, Architecture
from vidloci.training.tstar._episodes import CaptionQuiz, TrainingEpisode, is_caption, plan_episodes
from vidloci.training.tstar._samples import (
    Manifest,
    Sample,
    read_manifest,
    write_manifest,
    write_shard,
)
from vidloci.video import Video

_REMEMBERED_SETS = 4  # A question's samples have the same frames.


@requeuing()
def make_shards(config: Config) -> Path:
    """Search each training video for each of its questions, and store what a head needs to learn from.

    Args:
        config: `data.source` names the questions. With `data.jobs`, only this job's share is made.

    Returns:
        The shards' folder. Calling again finishes whatever is missing from it.

    Raises:
        VidlociError: If the source cannot be read, or the folder holds shards that were made in another way.

    Example:
        >>> from dataclasses import replace
        >>> data = replace(config.data, source="questions.jsonl", validation_share=0, shards="shards")
        >>> [file.name for file in vidloci.make_shards(replace(config, data=data)).glob("*.tar")]
        ['train-000000.tar']
    """
    data = config.data
    folder = shards_folder(config, "tstar")
    training, validation = plan_episodes(data, folder)
    searches = HeadSearches(config)
    _claim(folder, searches, training, validation)
    quiz = searches.quiz([each for episode in training + validation for each in episode.sources])
    trained = {episode.name for episode in training}

    def is_finished(episode: TrainingEpisode) -> bool:
        has_shard = episode.name not in trained or (folder / f"{episode.name}.tar").exists()
        return has_shard and (folder / f"{episode.name}.jsonl").exists()

    def write(episode: TrainingEpisode) -> None:
        episode.ensure_video()
        if episode.name in trained:
            write_shard(folder / f"{episode.name}.tar", searches.record(episode.examples, quiz))
        examples = [replace(example, other_fields={}) for example in episode.examples]
        write_questions(folder / f"{episode.name}.jsonl", examples)  # This marks the episode as finished.

    episodes = training + validation
    write_missing([Shard(each.name, is_finished(each), partial(write, each)) for each in episodes], data)
    return folder


def earns_reward(example: Example, share: float) -> bool:
    """Tell whether the reader is asked about it. Its id decides, so every run asks about the same ones."""
    can_be_asked = is_caption(example) or isinstance(example.labels.answer, int)
    return can_be_asked and int(digest(example.id)[:8], 16) < share * 16**8


class HeadSearches:
    """Searches by a head that is still in training. Shards that exist decide its kind and its encoder."""

    def __init__(self, config: Config) -> None:
        folder = shards_folder(config, "tstar")
        before = read_manifest(folder) if any(folder.glob("*.jsonl")) else None
        config = with_encoder_of(before.trained_on if before else {}, config)
        self.config = replace(config, search=replace(config.search, scorer="trained", checkpoint=None))
        self._pipeline = Pipeline(replace(self.config, tracks=NO_NEW_TRACKS))
        self.models = self._pipeline.models
        self.preset = self._pipeline.searcher.preset
        self._jpegs = lru_cache(_REMEMBERED_SETS)(self._encoded)
        kind = config.data.features
        recipe = MOMENT_RECIPE if kind == "index" else STATISTICS_RECIPE
        if before and before.recipe == CHANNELS_RECIPE:
            recipe = CHANNELS_RECIPE
        self.untrained = Head(kind, feature_settings(kind, recipe, config), weights={})
        self.architecture: Architecture = ARCHITECTURES[recipe](
            self.config, self.models, self.preset.uses_index
        )

    def recording(self, request: Request) -> Recording:
        return self._pipeline.collection(request).recording(request.video)

    def search(self, example: Example, scorer: Scorer) -> SearchResult:
        request = example.request_for(self.config.grounding)
        collection = self._pipeline.collection(request)
        recording = collection.recording(request.video)
        plan = self._pipeline.planner.plan(request, collection, Cost())
        searcher = self._pipeline.searcher
        return searcher.search(searcher.ground(plan, recording, Cost()), recording, scorer=scorer)

    def quiz(self, examples: Sequence[Example]) -> CaptionQuiz:
        return CaptionQuiz(examples, self.models.encoder)

    def record(
        self, episode: Sequence[Example], quiz: CaptionQuiz, scorer: Scorer | None = None
    ) -> Iterator[Sample]:
        """Give the samples of one video's questions, as `scorer` or else the untrained head searches."""
        scorer = scorer or self.architecture.scorer(self.untrained, untrained_network)
        for example in track(episode, "Recording searches", len(episode)):
            watched = _Watched(scorer, self.config, self.models)
            found = self.search(example, watched)
            posed = self.posed(example, episode, quiz)
            if found.relation:  # what "after lunch" looks for is also on show outside the answer's spans
                posed = posed.with_labels(spans=())
            for observation in self.architecture.observations(watched.rounds, watched.seeds):
                yield self.sample(posed, *observation)

    def posed(self, example: Example, episode: Sequence[Example], quiz: CaptionQuiz) -> Example:
        """Give the question as the reader is asked it. Its likelihood of a caption needs no options."""
        is_asked = is_caption(example) and earns_reward(example, self.config.data.reward_share)
        return (
            quiz.question(example, episode)
            if is_asked and self.config.train.signal != "likelihood"
            else example
        )

    def sample(self, example: Example, query: Query, times_s: Floats, read: dict[str, Any]) -> Sample:
        labels = example.labels
        sample = Sample(
            id=example.id,
            question=example.request.question,
            options=example.request.options,
            answer=labels.answer if isinstance(labels.answer, int) else None,
            targets=query.targets,
            cues=query.cues,
            times_s=tuple(times_s.tolist()),
            evidence=tuple(map(labels.is_evidence, times_s.tolist())) if labels.spans else None,
            spans=labels.spans,
            description=query.text,
            **read,
        )
        if not earns_reward(example, self.config.data.reward_share):
            return sample
        video = self.recording(example.request).video
        uniform_s = video.spread(self.config.train.picks)
        return replace(sample, cells=self._jpegs(video, *times_s), uniform=self._jpegs(video, *uniform_s))

    def _encoded(self, video: Video, *times_s: float) -> tuple[bytes, ...]:
        return tuple(to_jpeg(each.pixels) for each in video.frames_at(times_s, self.config.reader.max_side))


class _Watched(Scorer):
    """Another scorer, whose rounds are noted."""

    def __init__(self, scorer: Scorer, config: Config, models: Models) -> None:
        super().__init__(config, models)
        self._scorer = scorer
        self.rounds: list[tuple[Query, Cells]] = []
        self.seeds: dict[Query, Floats] = {}

    def score(self, query: Query, cells: Cells) -> Floats:
        self.rounds.append((query, cells))
        return self._scorer.score(query, cells)

    def seed(self, query: Query, *arguments: Any) -> Any:
        belief = self._scorer.seed(query, *arguments)
        self.seeds[query] = belief.seeded_logits
        return belief


def captions_setting(config: Config) -> dict[str, Any]:
    """Say whether shards keep their captions as they are, and not as quizzes."""
    return {"train.signal=likelihood": config.train.signal == "likelihood" or None}


def _claim(
    folder: Path, searches: HeadSearches, training: list[TrainingEpisode], validation: list[TrainingEpisode]
) -> None:
    """Write the manifest, unless the folder holds shards made in another way."""
    config = searches.config
    preset = searches.preset
    if (preset.rounds == 0 and not config.search.scan) or preset.grid == 1:
        raise VidlociError(
            "shards hold a search's grids, so search.rounds must be 1 or more and search.grid 2"
        )
    stamp = cache(content_stamp)

    def described(example: Example) -> tuple:
        request = example.request
        return (
            stamp(request.video),
            request.question,
            request.options,
            example.labels.answer,
            example.labels.spans,
        )

    sources = [list(map(described, episode.sources)) for episode in training + validation]
    trained_on = searches.untrained.trained_on
    settings = trained_on | {
        "data.source": digest(sources, config.data.episode_s, len(validation)),
        "data.features": config.data.features,
        "data.reward_share": config.data.reward_share,
        "search": {"method": config.search.method, "rounds": preset.rounds, "grid": preset.grid},
        "data.candidates": config.data.candidates,
        "search.scan": config.search.scan,
        "search.effort": config.search.effort,
        "search.subtitles": config.search.subtitles,
        "grounding": preset.object_source,
        "grounder.model": config.grounder.model if preset.object_source == "vlm" else None,
        "index": asdict(config.index),
        "reader.max_side": config.reader.max_side,
        "train.picks": config.train.picks,
        **captions_setting(config),
    }
    before = read_manifest(folder)
    changed = changed_settings(before.settings, settings) if before else []
    if before and any(folder.glob("*.jsonl")):
        if changed:
            raise VidlociError(
                f"{folder} holds shards with a different {', '.join(changed)}; set data.shards"
            )
        return
    if changed:
        for stale in folder.glob("episodes/*.mp4"):
            stale.unlink()
    names = [[episode.name for episode in split] for split in (training, validation)]
    write_manifest(folder, Manifest(settings, trained_on, *names))
