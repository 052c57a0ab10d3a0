"""Frames by time. The only package that knows about codecs and frame numbers."""
