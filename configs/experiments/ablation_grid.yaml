# T*'s ablation of search.grid.
questions: LongVideoBench
config: longvideobench
settings: {search.method: tstar, detector.backend: yolo_world, detector.model: yolov8s-worldv2.pt}
arms:
  grid 2: {settings: {search.grid: 2}}
  grid 4: {settings: {search.grid: 4}}
  grid 8: {settings: {search.grid: 8}}
  grid 12: {settings: {search.grid: 12}}
  grid 16: {settings: {search.grid: 16}}
