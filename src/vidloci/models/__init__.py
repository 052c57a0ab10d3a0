"""Encoders, detectors and readers, each a small protocol with real back ends."""

from vidloci.models._detector import FACE, HAND, PERSON, RECIPE, Box, Detector, add_adapter, load_adapter
from vidloci.models._encoder import Encoder, PlaceEncoder
from vidloci.models._loading import model_identity, photograph
from vidloci.models._models import Models, download_models, open_detector, open_reader, open_tracker
from vidloci.models._reader import Call, Prompt, Reader, Reply
from vidloci.models._replies import LETTERS, parse_choice, without_thoughts

__all__ = [
    "FACE", "HAND", "LETTERS", "PERSON", "RECIPE", "Box", "Call", "Detector", "Encoder", "Models",
    "PlaceEncoder", "Prompt", "Reader", "Reply", "add_adapter", "download_models", "load_adapter",
    "model_identity", "open_detector", "open_reader", "open_tracker", "parse_choice", "photograph",
    "without_thoughts",
]  # fmt: skip
