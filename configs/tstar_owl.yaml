# The paper's one layer, on OWL-ViT, at a cost that two cores can bear: the search is one cached scan in 4 x 4
# grids, and each frame is rewarded alone. Add data.source=captions.csv.
grounding: text
search: {method: tstar, scorer: trained, scan: true, grid: 4, rounds: 0}
data: {features: detector, split: train, episode_s: 2600, validation_share: 0.25}
train: {out: runs/tstar_owl, signal: likelihood}
tracks: {speech: never, text: never, meaning_model: null}
