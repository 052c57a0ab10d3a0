"""Does training earn its place? Three seeds of each loss and of a shuffled control, in the same loop.

python benchmarks/heads.py QUESTIONS.jsonl OUT data.source=captions.csv [KEY=VALUE]...

It resumes, and the runs share one set of shards and one set of the reader's answers.
"""

import sys
from pathlib import Path

from measuring import print_row

import vidloci

SEEDS = (0, 1, 2)
VARIANTS = {
    "group": ["train.loss=group"],
    "paper": ["train.loss=paper"],
    "shuffled": ["train.shuffle_rewards=true"],
}


def main(questions: Path, out: Path, settings: list[str]) -> None:
    def evaluate(name: str, setting: str) -> str:
        engine = vidloci.Engine(vidloci.load_config(setting))
        metrics = engine.evaluate(questions, out / name / "eval", search_only=True)
        return f"{metrics['hit@1']:.1f} / {metrics['hit@8']:.1f}"

    def train_and_evaluate(name: str, *changes: str) -> str:
        places = [f"data.shards={out / 'shards'}", f"train.out={out / name}"]
        config = vidloci.load_config(*places, *settings, *changes, file="tstar_captions")
        head = vidloci.export_checkpoint(vidloci.train_tstar(config), out / name / "head")
        return evaluate(name, f"search.checkpoint={head}")

    print_row(["hit@1 / hit@8", *(f"seed {seed}" for seed in SEEDS)], header=True)
    for name, changes in VARIANTS.items():
        print_row([name, *(train_and_evaluate(f"{name}-{seed}", f"seed={seed}", *changes) for seed in SEEDS)])
    # A learning rate of 0 leaves the head as it starts.
    print_row(
        ["untrained", train_and_evaluate("untrained", "train.learning_rate=0", "train.steps=1"), "", ""]
    )
    for scorer in ("similarity", "detector"):
        print_row([scorer, evaluate(scorer, f"search.scorer={scorer}"), "", ""])


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
