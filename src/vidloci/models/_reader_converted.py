"""Open SmolVLM in OpenVINO, and convert it first if that is still to do. Only converting needs torch."""

from functools import partial
from pathlib import Path

from vidloci.core import ReaderConfig, has_fast_int8
from vidloci.models._conversion import Conversion, Cosines
from vidloci.models._reader_openvino import OpenVinoReader

_RECIPE = 4  # raise it when a change to the conversion changes its files
_LEAST_COSINE = {"vision": 0.95, "language": 0.98}


def open_converted_reader(config: ReaderConfig) -> OpenVinoReader | None:
    """Return the converted reader, or None if it cannot be kept or computes wrongly on this machine."""
    folder = conversion_of(config).folder()
    return OpenVinoReader(config, folder) if folder else None


def conversion_of(config: ReaderConfig) -> Conversion:
    in_eight_bits = config.precision == "int8" or has_fast_int8()
    versions = (_RECIPE, min(config.max_side, ReaderConfig.max_side))
    convert = partial(_convert, config, in_eight_bits)
    precision = "int8" if in_eight_bits else "float32"
    return Conversion("reader", config.model, precision, versions, _LEAST_COSINE, convert)


def _convert(config: ReaderConfig, in_eight_bits: bool, folder: Path) -> Cosines:
    from vidloci.models._reader_conversion import convert_reader

    return convert_reader(config, in_eight_bits, folder)
