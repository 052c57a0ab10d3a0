"""T*: find the few frames that matter."""
