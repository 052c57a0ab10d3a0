# T*'s ablation of search.k.
questions: LongVideoBench
config: longvideobench
settings: {search.method: tstar, detector.backend: yolo_world, detector.model: yolov8s-worldv2.pt}
arms:
  K 4: {settings: {search.k: 4}}
  K 8: {settings: {search.k: 8}}
  K 16: {settings: {search.k: 16}}
  K 32: {settings: {search.k: 32}}
