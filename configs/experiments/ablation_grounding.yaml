# T*'s ablation of search.grounding_frames.
questions: LongVideoBench
config: longvideobench
settings: {search.method: tstar, detector.backend: yolo_world, detector.model: yolov8s-worldv2.pt}
arms:
  grounding frames 8: {settings: {search.grounding_frames: 8}}
  grounding frames 16: {settings: {search.grounding_frames: 16}}
  grounding frames 32: {settings: {search.grounding_frames: 32}}
