"""Encoders, detectors and readers, each a small protocol with real back ends."""

from vidloci.models._conversation import Conversation, NoTools, ToolCall, ToolSpec
from vidloci.models._detector import (
    FACE,
    HAND,
    PERSON,
    RECIPE,
    Box,
    Detections,
    Detector,
    LateFusion,
    add_adapter,
    load_adapter,
)
from vidloci.models._encoder import Encoder, PlaceEncoder
from vidloci.models._encoder_inputs import GRID
from vidloci.models._loading import model_identity, photograph
from vidloci.models._models import Models, fetch_models, open_detector, open_reader, open_tracker
from vidloci.models._passage_models import Extract
from vidloci.models._reader import Call, OnWords, Prompt, Reader, Reply, object_schema
from vidloci.models._reader_setup import ReaderSetup, abilities_in_words
from vidloci.models._replies import LETTERS, parse_choice, without_thoughts
from vidloci.models._text_reader import TEXT_READER, TextBox, TextReader
from vidloci.models._voice import SAMPLE_RATE, has_voice, mix_voices

__all__ = [
    "FACE", "GRID", "HAND", "LETTERS", "PERSON", "RECIPE", "SAMPLE_RATE", "TEXT_READER", "Box", "Call",
    "Conversation", "Detections", "Detector", "Encoder", "Extract", "LateFusion", "Models", "NoTools",
    "OnWords", "PlaceEncoder", "Prompt", "Reader", "ReaderSetup", "Reply", "TextBox", "TextReader",
    "ToolCall", "ToolSpec", "abilities_in_words", "add_adapter", "fetch_models", "has_voice", "load_adapter",
    "mix_voices", "model_identity", "object_schema", "open_detector", "open_reader", "open_tracker",
    "parse_choice", "photograph", "without_thoughts",
]  # fmt: skip
