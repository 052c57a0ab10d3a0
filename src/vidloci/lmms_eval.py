"""A model for lmms-eval that shows another of its models only the frames that vidloci selects.

lmms-eval finds it through an entry point, so nothing else imports this module.
"""

from collections.abc import Callable
from copy import copy
from typing import Any

from lmms_eval.api.model import lmms
from lmms_eval.models.registry_v2 import ModelManifest
from PIL import Image

from vidloci.core import VidlociError, load_config
from vidloci.engine import select_frames

MANIFEST = ModelManifest("vidloci", chat_class_path="vidloci.lmms_eval.WithSelectedFrames")


class WithSelectedFrames(lmms):
    """Takes `model_args`. Those with a dot are vidloci's settings, and the others are the wrapped model's.

    Args:
        wraps: The name of one of lmms-eval's chat models.
        frames: How many to select from each video.
        question_field: The field of a task's record to search for. With None, the prompt's text is used.
    """

    is_simple = False

    def __init__(
        self, wraps: str, frames: int = 8, question_field: str | None = None, **arguments: Any
    ) -> None:
        from lmms_eval.models import get_model

        super().__init__()
        ours = {key: arguments.pop(key) for key in list(arguments) if "." in key}
        self._config = load_config(*(f"{key}={value}" for key, value in ours.items()))
        self._frames = frames
        self._question_field = question_field
        model = get_model(wraps)
        if model.is_simple:
            raise VidlociError(
                f"wraps={wraps}: it is not one of lmms-eval's chat models, which take pictures in turn"
            )
        self._model = model(**arguments)
        self._model.task_dict = self.task_dict
        self._rank = self._model.rank
        self._world_size = self._model.world_size

    def __getattr__(self, name: str) -> Any:
        """The evaluator also reads the model's device, tokenizer and accelerator."""
        return getattr(super().__getattribute__("_model"), name)

    def generate_until(self, requests: list[Any]) -> list[Any]:
        return self._model.generate_until(list(map(self._with_frames, requests)))

    def generate_until_multi_round(self, requests: list[Any]) -> list[Any]:
        raise VidlociError("frames are selected only for tasks with one round of generation")

    def loglikelihood(self, requests: list[Any]) -> list[Any]:
        raise VidlociError("frames are selected only for tasks with one round of generation")

    def _with_frames(self, request: Any) -> Any:
        context, to_messages, *rest = request.args
        changed = copy(request)
        changed.arguments = (context, lambda record: self._messages(to_messages, record), *rest)
        return changed

    def _messages(self, to_messages: Callable[[dict], list[dict]], record: dict) -> list[dict]:
        messages = to_messages(record)
        asked = (part for message in messages if message["role"] == "user" for part in message["content"])
        prompt = " ".join(part["text"] for part in asked if part["type"] == "text")
        question = record[self._question_field] if self._question_field else prompt
        return [
            message | {"content": [new for part in message["content"] for new in self._parts(part, question)]}
            for message in messages
        ]

    def _parts(self, part: dict, question: str) -> list[dict]:
        """Put a video's frames in its place, each after its time."""
        if part["type"] != "video":
            return [part]
        if not isinstance(part["url"], str) or part.get("start_time") or part.get("end_time"):
            raise VidlociError(
                "frames are selected only from whole videos, and this task gives a part of one"
            )
        parts: list[dict] = []
        for frame in select_frames(part["url"], question, self._frames, self._config):
            parts.append({"type": "text", "text": f"At {frame.time_s:.1f} s:"})
            parts.append({"type": "image", "url": Image.fromarray(frame.pixels)})
        return parts
