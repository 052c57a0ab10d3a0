"""Experiments: arms and seeds that are trained, evaluated and tabulated together."""

from vidloci.experiments._running import experiment, sweep

__all__ = ["experiment", "sweep"]
