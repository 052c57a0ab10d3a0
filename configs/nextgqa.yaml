# The evidence is read from gsub_SPLIT.json beside the CSV, or from data.labels.
search: {k: 8, subtitles: false}
qa: {method: frames, least_odds: 0}
tracks: {speech: never, text: never, meaning_model: null}
