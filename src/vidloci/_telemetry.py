"""Stop dependencies from contacting their makers. They read these variables when first imported."""

import os

_OPT_OUTS = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "WANDB_ERROR_REPORTING": "false",
    "YOLO_AUTOINSTALL": "0",
    "YOLO_OFFLINE": "1",
}


def opt_out() -> None:
    for name, value in _OPT_OUTS.items():
        os.environ.setdefault(name, value)
