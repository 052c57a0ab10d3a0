# T*'s ablation of search.threshold.
questions: LongVideoBench
config: longvideobench
settings: {search.method: tstar, detector.backend: yolo_world, detector.model: yolov8s-worldv2.pt}
arms:
  threshold 0.05: {settings: {search.threshold: 0.05}}
  threshold 0.1: {settings: {search.threshold: 0.1}}
  threshold 0.2: {settings: {search.threshold: 0.2}}
  threshold 0.4: {settings: {search.threshold: 0.4}}
  threshold 0.6: {settings: {search.threshold: 0.6}}
  threshold 0.8: {settings: {search.threshold: 0.8}}
