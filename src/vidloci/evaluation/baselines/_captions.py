"""Baselines in which a language model reads captions of evenly spaced frames."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import pairwise

import numpy as np

from vidloci.core import Cost, Crop, Floats, Indices, ReaderConfig, clock, terms
from vidloci.palace import Palace
from vidloci.planning import Plan
from vidloci.qa import Answer, Method, Precomputed, question_text
from vidloci.recording import SCENE, Recording
from vidloci.search import unranked


class Notes:
    """One question's view of a recording as captions. Frames are named by their place in `times_s`."""

    def __init__(self, method: Method, plan: Plan, recording: Recording, cost: Cost) -> None:
        self.times_s = recording.video.sample(method.config.qa.caption_step_s)
        self.every_frame = range(len(self.times_s))
        self._method = method
        self._plan = plan
        self._recording = recording
        self._cost = cost
        self._captions: dict[int, str | None] = {}

    def captions(self, frames: Iterable[int]) -> dict[int, str]:
        """Return captions in time order, without those for which the captioner wrote nothing."""
        frames = sorted(set(map(int, frames)))
        new = [frame for frame in frames if frame not in self._captions]
        self._captions |= zip(new, self._recording.captions(self._crops(new), SCENE, self._cost), strict=True)
        return {frame: text for frame in frames if (text := self._captions[frame])}

    def lines(self, frames: Iterable[int]) -> list[str]:
        return [f"{clock(self.times_s[frame])} {text}" for frame, text in self.captions(frames).items()]

    @cached_property
    def embeddings(self) -> Floats:
        return self._recording.embed(self._crops(self.every_frame), self._cost)

    def similarities(self, text: str) -> Floats:
        return self.embeddings @ self._method.models.encoder.embed_query(text)

    def text(self, lines: Sequence[str]) -> str:
        """Thinned evenly until it fits the budget."""
        budget = self._method.most_characters
        kept = list(lines)
        while len(kept) > 1 and (size := sum(len(line) + 1 for line in kept)) > budget:
            count = max(1, len(kept) * budget // size)
            kept = [lines[(2 * n + 1) * len(lines) // (2 * count)] for n in range(count)]
        length = clock(self._recording.video.duration_s)
        return f"Notes on a video that lasts {length}, each with its time:\n" + "\n".join(kept) + "\n"

    def with_question(self, lines: Sequence[str]) -> str:
        return f"{self.text(lines)}The question is: {self._plan.question}\n"

    def pick(self, text: str, choices: Sequence[str]) -> int | None:
        """Have `llm` pick among the method's own choices, as an intermediate step."""
        reply = self._method.models.open(self._method.config.llm).choose(
            [question_text(text, choices)], choices
        )
        self._cost.count_call(reply.prompt_tokens)
        return reply.choice

    def write(self, text: str, max_tokens: int, opening: str = "") -> str:
        """Have `llm` write a text, as an intermediate step."""
        reply = self._method.models.open(self._method.config.llm).write([text], max_tokens, opening)
        self._cost.count_call(reply.prompt_tokens)
        return reply.said

    def answer(self, lines: Sequence[str], frames: Iterable[int] = ()) -> Answer:
        used = unranked(self._recording.path, self.times_s[sorted(set(frames))].tolist(), self._cost)
        return self._method.ask(self._plan, [self.text(lines)], self._cost, used)

    def _crops(self, frames: Iterable[int]) -> list[Crop]:
        return [Crop(float(self.times_s[frame])) for frame in frames]


class _FromCaptions(Method):
    @property
    def roles(self) -> list[ReaderConfig]:
        return [self.config.llm]


class SQa(_FromCaptions):
    """AMB's S-QA: caption everything. Captions beyond the budget are thinned."""

    def answer(self, plan: Plan, recording: Recording, given: Precomputed, cost: Cost) -> Answer:
        notes = Notes(self, plan, recording, cost)
        return notes.answer(notes.lines(notes.every_frame))


class LloVi(_FromCaptions):
    """Caption everything. Captions beyond the budget are first summarised with the question in mind."""

    _SUMMARISE = "Condense these notes. Keep their order, and whatever bears on this question: "
    _SUMMARY_TOKENS = 24, 96

    def answer(self, plan: Plan, recording: Recording, given: Precomputed, cost: Cost) -> Answer:
        notes = Notes(self, plan, recording, cost)
        parts = list(self._parts(notes.lines(notes.every_frame)))
        if len(parts) == 1:
            return notes.answer(parts[0])
        tokens = int(np.clip(self.config.qa.context_tokens // len(parts), *self._SUMMARY_TOKENS))
        summaries = []
        for part in parts:
            summary = notes.write(notes.text(part) + self._SUMMARISE + plan.question, tokens)
            summaries.append(f"From {part[0].split()[0]}: {' '.join(summary.split())}")
        return notes.answer(summaries)

    def _parts(self, lines: Sequence[str]) -> Iterator[list[str]]:
        part: list[str] = []
        for line in lines:
            if part and sum(len(each) + 1 for each in [*part, line]) > self.most_characters:
                yield part
                part = []
            part.append(line)
        yield part


class VideoTree(_FromCaptions):
    """Cluster the frames, and look deeper into the clusters that bear on the question."""

    _RATE = (
        "Someone asks about a video: {question}\nOne frame shows {caption}.\nHow much does that frame help?"
    )
    # A cluster grows by as many levels as its rating's place here.
    _RELEVANCE = ("Not at all", "Somewhat", "Very much")
    _BRANCHES = 2

    def answer(self, plan: Plan, recording: Recording, given: Precomputed, cost: Cost) -> Answer:
        notes = Notes(self, plan, recording, cost)
        k = self.config.search.k

        @cache
        def relevance(caption: str) -> int:
            return (
                notes.pick(self._RATE.format(question=plan.question, caption=caption), self._RELEVANCE) or 0
            )

        for breadth in (max(1, k // 2), k, 2 * k):
            clusters = self._clusters(notes.embeddings, np.array(notes.every_frame), breadth)
            depths = {centre: relevance(caption) for centre, caption in notes.captions(clusters).items()}
            if list(depths.values()).count(len(self._RELEVANCE) - 1) >= max(1, k // 4):
                break
        frames = set(clusters)
        for centre, depth in depths.items():
            level = [clusters[centre]]
            for _ in range(depth):
                children = [self._clusters(notes.embeddings, members, self._BRANCHES) for members in level]
                frames.update(*children)
                level = [members for each in children for members in each.values()]
        return notes.answer(notes.lines(frames), frames)

    def _clusters(self, embeddings: Floats, members: Indices, count: int) -> dict[int, Indices]:
        """Return each cluster's members, by the one nearest its centre."""
        from scipy.cluster.vq import kmeans2, vq

        points = embeddings[members]
        count = min(count, len(np.unique(points.round(3), axis=0)))
        with warnings.catch_warnings(action="ignore"):  # of a cluster left empty, which is simply not used
            labels, distances = vq(points, kmeans2(points, count, minit="++", rng=self.config.seed)[0])
        groups = (labels == label for label in np.unique(labels))
        return {int(members[group][distances[group].argmin()]): members[group] for group in groups}


class VideoAgentWang(_FromCaptions):
    """Wang and others' VideoAgent: answer from a few captions, and fetch more frames until confident."""

    _FIRST_FRAMES = 5
    _MOST_STRETCHES = 26
    _CONFIDENCE = ("No, they say too little", "They only suggest it", "Yes, beyond doubt")

    def answer(self, plan: Plan, recording: Recording, given: Precomputed, cost: Cost) -> Answer:
        notes = Notes(self, plan, recording, cost)
        count = len(notes.times_s)
        first = min(self._FIRST_FRAMES, self.config.search.k)
        frames = {(2 * n + 1) * count // (2 * first) for n in range(first)}
        for _ in range(self.config.qa.agent_steps):
            answer = notes.answer(notes.lines(frames), frames)
            frame = self._next_frame(notes, frames, answer) if len(frames) < self.config.search.k else None
            if frame is None:
                return answer
            frames.add(frame)
        return notes.answer(notes.lines(frames), frames)

    def _next_frame(self, notes: Notes, frames: set[int], answer: Answer) -> int | None:
        edges = pairwise([-1, *sorted(frames), len(notes.times_s)])
        gaps = [(start + 1, end) for start, end in edges if end > start + 1][: self._MOST_STRETCHES]
        said = notes.with_question(notes.lines(frames))
        reflection = f'{said}You answered "{answer.answer}". Do the notes prove that?'
        if not gaps or notes.pick(reflection, self._CONFIDENCE) == len(self._CONFIDENCE) - 1:
            return None
        stretches = [
            f"{clock(notes.times_s[start])} to {clock(notes.times_s[end - 1])}" for start, end in gaps
        ]
        where = f"{said}Which stretch of the video most likely holds what is missing?"
        chosen = notes.pick(where, stretches) if len(gaps) > 1 else 0
        wanted = notes.write(f"{said}Describe one frame that would settle it.", 16, "The frame shows")
        if chosen is None or not wanted:
            return None
        start, end = gaps[chosen]
        return start + int(np.argmax(notes.similarities(wanted)[start:end]))


class VideoAgentFan(_FromCaptions):
    """Fan and others' VideoAgent: a memory of segments and of objects, which the model reads by tools."""

    reads_graph = True
    _FOUND_SEGMENTS = 3
    _MOST_SIGHTINGS = 5

    @property
    def roles(self) -> list[ReaderConfig]:
        return [self.config.llm, self.config.reader]

    def answer(self, plan: Plan, recording: Recording, given: Precomputed, cost: Cost) -> Answer:
        notes = Notes(self, plan, recording, cost)
        lines: list[str] = []
        frames: list[int] = []  # the segments found so far, with the latest search's best first

        def around(reach: int) -> list[int]:
            return list(notes.every_frame[max(0, frames[0] - reach) : frames[0] + reach + 1])

        def localise_segments() -> list[str]:
            wanted = notes.write(
                f"{notes.with_question(lines)}Describe the moment to look for.", 16, "The moment shows"
            )
            best = np.argsort(-notes.similarities(wanted))[: self._FOUND_SEGMENTS].tolist() if wanted else []
            frames[:] = dict.fromkeys([*best, *frames])
            return notes.lines(best)

        used: set[tuple[object, ...]] = set()
        for _ in range(self.config.qa.agent_steps):
            tools = {"Find the segments that match a description": localise_segments}
            if frames:
                tools["Read the captions around the best segment"] = lambda: notes.lines(around(2))
                tools["Look at the best segment's frames"] = lambda: self._look(
                    plan, recording, notes.times_s[around(1)], cost
                )
            tools["Look up the objects named"] = lambda: self._objects(
                plan, given.palace or self.mapped(recording, cost).palace
            )
            # A tool would say the same again until another segment is found.
            names = [name for name in tools if (name, *frames[:1]) not in used] + ["Answer now"] * bool(lines)
            chosen = (
                notes.pick(f"{notes.with_question(lines)}What do you do next?", names)
                if len(names) > 1
                else None
            )
            if chosen is None or names[chosen] not in tools:
                break
            lines[:] = dict.fromkeys([*lines, *tools[names[chosen]]()])
            used.add((names[chosen], *frames[:1]))
        return notes.answer(lines, frames)

    def _look(self, plan: Plan, recording: Recording, times_s: Floats, cost: Cost) -> list[str]:
        frames = recording.video.stream(times_s[: self.config.search.k], self.config.reader.max_side, cost)
        request = f"Say what these frames show that bears on this question: {plan.question}"
        reply = self.models.reader.write([*(frame.pixels for frame in frames), request], 24)
        cost.count_call(reply.prompt_tokens)
        return [f"{clock(times_s[0])} on looking: {' '.join(reply.said.split())}"]

    def _objects(self, plan: Plan, palace: Palace) -> list[str]:
        said = terms(" ".join([plan.question, *plan.options]))
        lines = [
            f"{thing.id} is seen at "
            + ", ".join(clock(each.start_s) for each in thing.sightings[: self._MOST_SIGHTINGS])
            for thing in palace.objects
            if thing.sightings and terms(thing.name) <= said
        ]
        return lines or ["The object memory has none of the things named."]
