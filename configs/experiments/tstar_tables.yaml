# T*'s tables: LongVideoBench by length, and both halves of LV-Haystack.
questions:
  LongVideoBench: {file: LongVideoBench, config: longvideobench}
  Haystack-LVBench: {file: LongVideoBench, config: haystack_lvbench}
  Haystack-Ego4D: {file: test_tiny.parquet, config: haystack_ego4d, settings: {data.videos: ego4d}}
settings: {detector.backend: yolo_world, detector.model: yolov8s-worldv2.pt}
arms:
  uniform 8: {settings: {search.method: uniform, search.k: 8}}
  T* 8: {settings: {search.method: tstar, search.k: 8}}
  uniform 32: {settings: {search.method: uniform, search.k: 32}}
  T* 32: {settings: {search.method: tstar, search.k: 32}}
