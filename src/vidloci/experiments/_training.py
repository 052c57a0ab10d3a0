"""Train each arm that asks for it, once for each seed, on shards that alike arms share."""

import copy
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from vidloci.core import (
    Config,
    VidlociError,
    code_identity,
    digest,
    log,
    map_on_cluster,
    read_json,
    write_json,
)
from vidloci.experiments._design import Arm, Design, folder_name, seed_folder
from vidloci.training import (
    export_checkpoint,
    make_shards,
    make_zone_shards,
    train_actions,
    train_tstar,
    train_zones,
)

_SHARDERS = {"tstar": make_shards, "zones": make_zone_shards}


@dataclass(frozen=True)
class Training:
    arm: Arm
    config: Config

    @property
    def folder(self) -> Path:
        return Path(self.config.train.out or "")

    @property
    def export(self) -> Path:
        return self.folder / "export"

    def used_in(self, config: Config) -> Config:
        """Give the settings under which an evaluation uses what was trained."""
        export = str(self.export)
        match self.arm.train:
            case "zones":
                return replace(config, palace=replace(config.palace, checkpoint=export))
            case "actions":
                return replace(config, palace=replace(config.palace, actions=export))
        return replace(config, search=replace(config.search, checkpoint=export, scorer="trained"))

    def run(self) -> None:
        parts = self.arm.taught_with
        self._check_own_parts({name: code_identity(part) for name, part in parts.items()})
        if self.arm.train == "tstar":
            # Each seed starts from the head as it was given.
            checkpoint = train_tstar(self.config, **parts | {"head": copy.deepcopy(self.arm.head)})
        else:
            checkpoint = (train_zones if self.arm.train == "zones" else train_actions)(self.config)
        export_checkpoint(checkpoint, self.export)

    def _check_own_parts(self, identities: dict[str, str]) -> None:
        file = self.folder / "own.json"
        if any(self.folder.glob("*.ckpt")) and file.exists() and read_json(file) != identities:
            raise VidlociError(
                f"{self.folder} was trained before its {' or '.join(identities) or 'own parts'} changed; "
                "rename the arm, or choose another --out"
            )
        write_json(file, identities)


def train_arms(
    design: Design, out: Path, overrides: Mapping[str, Any]
) -> dict[tuple[str, int | None], Training]:
    """Train what is still to train, and give each training by its arm and seed."""
    trainings = {}
    for name, arm in design.arms.items():
        for seed in design.each_seed if arm.train else ():
            config = design.config_of(name, seed, overrides)
            shards = config.data.shards or str(out / "shards" / _shards_name(arm, config))
            train = replace(config.train, out=str(seed_folder(out / folder_name(name) / "training", seed)))
            trainings[name, seed] = Training(
                arm, replace(config, data=replace(config.data, shards=shards), train=train)
            )
    on_cluster = [each for each in trainings.values() if each.config.cluster.workers]
    for (name, _), training in trainings.items():
        if training not in on_cluster:
            log.info("Training %s, with seed %d", name, training.config.seed)
            training.run()
        elif training.config.data.source and training.arm.train in _SHARDERS:
            _SHARDERS[training.arm.train](training.config)  # Workers would otherwise write the same shards.
    if on_cluster:
        outcomes = map_on_cluster(
            lambda: Training.run, on_cluster, lambda each: each.folder, on_cluster[0].config.cluster
        )
        for training, failure in outcomes:
            if failure:
                raise VidlociError(f"{training.folder}: {failure}")
    return trainings


def _shards_name(arm: Arm, config: Config) -> str:
    """Leave out whatever only steers the optimiser, or the evaluation."""
    unrelated = ("seed", "device", "train", "qa", "agent", "eval", "cluster", "judge", "llm")
    settings = {section: values for section, values in asdict(config).items() if section not in unrelated}
    settings["search"] |= {"selector": None, "selector_options": {}}
    return f"{arm.train}-{digest(settings, config.train.picks, config.train.signal == 'likelihood')[:12]}"
