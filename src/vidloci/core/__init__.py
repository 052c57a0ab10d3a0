"""Value types, settings, errors and the cache."""
