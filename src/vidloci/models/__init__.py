"""Encoders, detectors and readers, each a small protocol with real back ends."""
