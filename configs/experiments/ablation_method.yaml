# T* beside its baselines and our default. lengths.png is the paper's plot by the videos' length.
questions: LongVideoBench
config: longvideobench
settings: {search.method: tstar, detector.backend: yolo_world, detector.model: yolov8s-worldv2.pt}
arms:
  uniform: {settings: {search.method: uniform}}
  retrieval: {settings: {search.method: retrieval}}
  tstar: {settings: {search.method: tstar}}
  auto: {settings: {search.method: auto}}
