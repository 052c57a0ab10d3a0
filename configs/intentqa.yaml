# Its test split overlaps NExT-QA's training split, so a head trained on that has seen it.
search: {subtitles: false}
qa: {method: palace, context_tokens: 6000}
tracks: {speech: never, text: never, meaning_model: null}
