"""Compare the files that vidloci stores."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file


def read_json(path):
    return json.loads(Path(path).read_text())


def holds_all_of(new, old):
    """Later versions may add fields, and must keep every old one."""
    if isinstance(old, dict):
        return all(key in new and holds_all_of(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds_all_of, new, old))
    return new == old


def weights_in(folder, kind):
    weights = load_file(f"{folder}/{kind}.safetensors")
    return np.concatenate([weights[name].ravel() for name in sorted(weights)])
