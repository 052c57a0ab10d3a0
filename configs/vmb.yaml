# Any question file with the categories spatial, temporal and layout, and open questions for the judge.
data: {benchmark: vmb}
qa: {method: palace, context_tokens: 6000}
tracks: {speech: never, text: never, meaning_model: null}
