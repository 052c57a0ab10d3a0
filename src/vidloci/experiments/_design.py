"""What an experiment file says, and the runs that follow from it."""

import copy
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from vidloci.core import (
    AnyPath,
    Config,
    VidlociError,
    config_from,
    flatten,
    read_settings,
    read_yaml,
    shipped,
)
from vidloci.engine import Engine

_RESERVED = ("shards", "figures", "wandb")  # folders beside the arms'


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    config: str | None = None
    settings: dict[str, Any] = {}
    limit: PositiveInt | None = None

    def changes(self) -> dict[str, Any]:
        from_file = read_settings(Path(self.config).expanduser()) if self.config else {}
        return from_file | flatten(self.settings)


class Arm(_Section):
    """One method. It is a row of the table."""

    train: Literal["tstar", "zones", "actions"] | None = None
    selector: Any = None
    scorer: Any = None
    reward: Any = None
    loss: Any = None
    head: Any = None

    @field_validator("selector", "scorer", "reward", "loss", "head")
    @classmethod
    def _is_an_object(cls, part: Any) -> Any:
        # A file that could name any function could run any code.
        if isinstance(part, str | dict | list):
            raise ValueError("it is an object, given from Python; name an installed one under settings")
        return part

    @model_validator(mode="after")
    def _trains_its_own_parts(self) -> Self:
        if self.taught_with and self.train != "tstar":
            raise ValueError("a reward, a loss or a head of your own needs 'train: tstar'")
        return self

    @property
    def taught_with(self) -> dict[str, Any]:
        return {name: part for name in ("reward", "loss", "head") if (part := getattr(self, name))}

    def engine(self, config: Config) -> Engine:
        """The head is copied, since the engine puts the trained weights in it."""
        return Engine(config, head=copy.deepcopy(self.head), scorer=self.scorer, selector=self.selector)


class QuestionSet(_Section):
    file: Path
    search_only: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _may_be_its_file(cls, given: Any) -> Any:
        return given if isinstance(given, Mapping) else {"file": given}


@dataclass(frozen=True)
class Trial:
    """One arm with one seed, on one set of questions. It makes one run."""

    arm: str
    seed: int | None
    set_name: str
    questions: Path
    search_only: bool
    limit: int | None
    config: Config
    folder: Path


class Design(_Section):
    arms: dict[str, Arm] = Field(min_length=1)
    """The first is the baseline."""
    questions: dict[str, QuestionSet] = Field(min_length=1)
    seeds: list[int] = []
    search_only: bool = False
    columns: list[str] = []

    @field_validator("questions", mode="before")
    @classmethod
    def _may_be_one_file(cls, given: Any) -> Any:
        return given if isinstance(given, Mapping) else {"": given}

    @model_validator(mode="after")
    def _has_a_folder_for_each_run(self) -> Self:
        named = {
            "arms": [*self.arms, *_RESERVED],
            "questions": [*self.questions, "training"],
            "seeds": list(map(str, self.seeds)),
        }
        for kind, names in named.items():
            folders = [folder_name(name).casefold() for name in names]
            if twice := next((name for name in folders if folders.count(name) > 1), None):
                raise ValueError(f"{kind}: the folder '{twice}' would be used twice; choose another name")
        return self

    def trials(self, out: Path, overrides: Mapping[str, Any]) -> Iterator[Trial]:
        """An arm's settings outrank a question set's, and those the experiment's. Overrides outrank all."""
        for set_name, questions in self.questions.items():
            search_only = self.search_only if questions.search_only is None else questions.search_only
            for name, arm in self.arms.items():
                limit = min(filter(None, (self.limit, questions.limit, arm.limit)), default=None)
                for seed in self.each_seed:
                    config = self.config_of(name, seed, overrides, questions)
                    folder = seed_folder(out / folder_name(name) / folder_name(set_name), seed)
                    yield Trial(
                        name, seed, set_name, questions.file.expanduser(), search_only, limit, config, folder
                    )

    @property
    def each_seed(self) -> list[int | None]:
        return [*self.seeds] or [None]

    def config_of(
        self, arm: str, seed: int | None, overrides: Mapping[str, Any], questions: QuestionSet | None = None
    ) -> Config:
        try:
            changes = self.changes() | (questions.changes() if questions else {}) | self.arms[arm].changes()
            return config_from(changes | dict(overrides) | ({} if seed is None else {"seed": seed}))
        except VidlociError as error:
            raise VidlociError(f"the arm '{arm}': {error}") from error


def read_design(source: AnyPath | Mapping[str, Any], replaced: Mapping[str, Any]) -> Design:
    """Read a YAML file, a shipped one by its name, or the same as a dictionary."""
    content: Any = source
    place = "the experiment"
    if not isinstance(source, Mapping):
        path = Path(source).expanduser()
        named = shipped("configs") / "experiments" / f"{path.stem}.yaml"
        is_shipped = (
            not path.exists() and path.parent in (Path(), Path("configs/experiments")) and named.exists()
        )
        place = str(source)
        content = read_yaml(named if is_shipped else path)
    if not isinstance(content, Mapping):
        raise VidlociError(f"{place}: expected an experiment, with 'questions' and 'arms'")
    if isinstance(arms := content.get("arms"), Mapping):  # An arm with nothing under it has the defaults.
        content = {**content, "arms": {name: arm or {} for name, arm in arms.items()}}
    try:
        return Design.model_validate({**content, **replaced})
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(filter(None, map(str, fault["loc"])))
        cause = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            cause = "there is no such key; a setting goes under 'settings'"
        raise VidlociError(": ".join(filter(None, (place, key, cause)))) from error


def folder_name(name: str) -> str:
    return re.sub(r"^\.|[^\w.=-]", "_", name)


def seed_folder(folder: Path, seed: int | None) -> Path:
    return folder if seed is None else folder / f"seed-{seed}"
