"""File formats: questions, subtitles and shards."""
