# Add data.videos=FOLDER. The captioner puts the questions' pictures into words.
palace: {view: first_person}
qa: {method: palace, context_tokens: 6000}
tracks: {speech: never, text: never, meaning_model: null}
