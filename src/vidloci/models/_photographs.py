"""Photographs that scikit-image ships under CC0 or in the public domain."""

from PIL import Image


def photograph(name: str) -> Image.Image:
    import skimage.data

    return Image.fromarray(getattr(skimage.data, name)()).convert("RGB")
