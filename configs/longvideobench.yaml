# The T* paper's 8 frames, with subtitles. Its other tables use search.k=32.
search: {k: 8, subtitles: true}
qa: {method: frames, least_odds: 0}
tracks: {speech: never, text: never, meaning_model: null}
