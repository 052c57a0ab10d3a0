# Clips of under a minute, which the papers give to a reader without subtitles.
search: {k: 8, subtitles: false}
qa: {method: frames, least_odds: 0}
tracks: {speech: never, text: never, meaning_model: null}
