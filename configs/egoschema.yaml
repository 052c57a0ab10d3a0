# The 500 questions with public answers. data.subset=all answers all 5,031, for submission.json.
data: {subset: labelled}
palace: {view: first_person}
qa: {method: palace, context_tokens: 6000}
tracks: {speech: never, text: never, meaning_model: null}
