"""What the columns of an evaluation's tables mean."""

import re
from collections.abc import Iterable

_IN_TIME = "A found frame matches a labelled keyframe if the two are within eval.tolerance_s."
_IN_LOOKS = "Each frame scores its best structural similarity (SSIM) with a frame of the other set."
_IOP = "the share of the predicted span that lies in a labelled one"
_IOU = "the overlap of the predicted span with a labelled one, divided by their union"
_OTHERWISE = "The share of right choices, among the questions that the benchmark puts under that name."

# Each key is a pattern for the names of columns, whose groups go into its meaning.
_MEANINGS = {
    "questions": "How many questions the row has.",
    "accuracy|Acc|Acc@QA|QA|Total": "The share of questions for which the right option was chosen.",
    r"judge|\w+ OE": "The judge model's mean mark for the answers in words, from 0 to 5.",
    "hit@1": "The share of questions whose first frame lies in a labelled span.",
    r"hit@(\d+)": "The share of questions for which one of the first {0} frames lies in a labelled span.",
    "moment_iou": "The overlap of the first moment with the labelled span that fits it best, divided by "
    "their union. It is 100% when both ends are exact.",
    "temporal_f1|Temporal (?:P|R|F1)": f"{_IN_TIME} Precision (P) is the share of found frames with a match, "
    "recall (R) is that of keyframes, and F1 is their harmonic mean.",
    "Temporal (?:P|F1), earlier rule": "By LV-Haystack's earlier rule, whose precision counts the keyframes "
    "that have a match.",
    "visual_f1|Visual (?:P|R|F1)": f"{_IN_LOOKS} Precision (P) is the mean over the found frames, recall (R) "
    "is that over the labelled keyframes, and F1 is their harmonic mean.",
    "semantic_f1": "How alike the found frames and the labelled keyframes are, by the cosine of their "
    "embeddings. It is the harmonic mean of precision and recall.",
    "Acc@GQA": "The share of questions with the right choice, and an IoP of at least 0.5.",
    "mIoP": f"The mean IoP, which is {_IOP}.",
    "mIoU": f"The mean IoU, which is {_IOU}.",
    r"(Io[PU])@([\d.]+)": "The share of questions whose {0} is at least {1}.",
}


def explained(columns: Iterable[str]) -> dict[str, list[str]]:
    """Give each meaning once, with the columns that have it."""
    meanings: dict[str, list[str]] = {}
    for name in columns:
        meanings.setdefault(_meaning(name), []).append(name)
    return meanings


def _meaning(column: str) -> str:
    for pattern, meaning in _MEANINGS.items():
        if found := re.fullmatch(pattern, column):
            return meaning.format(*found.groups())
    return _OTHERWISE
