# The paper's trainable T* (appendix D.2 and D.5): one layer on YOLO-World's features, three rounds,
# rewards from sets of 8 frames. Add data.source=train.csv data.validation=val.csv, and a large reader.
grounding: vlm
detector: {backend: yolo_world, model: yolov8s-worldv2.pt}
search: {method: tstar, scorer: trained, grid: 8, rounds: 3, k: 8}
data: {features: detector}
train:
  out: runs/tstar_nextqa
  hidden: 0
  picks: 8
  samples: 4
  loss: paper
  reward: set
  signal: correct
  learning_rate: 0.001
  batch_size: 8
  steps: 4000
  validate_every: 2000
tracks: {speech: never, text: never, meaning_model: null}
