device: cpu
seed: 0
grounding: auto
video:
  backend: pyav
encoder:
  model: models/siglip
  backend: torch
  precision: float32
index:
  frames: 720
  min_step_s: 2.0
  max_step_s: 5.0
  keyframes_only: false
  merge_tokens: true
  skip_duplicates: true
detector:
  backend: owl
  model: google/owlvit-base-patch32
  text_model: openai/clip-vit-base-patch32
search:
  method: auto
  k: 2
  effort: 1.0
  scorer: similarity
  checkpoint: null
  rounds: 1
  grid: 2
  threshold: null
  budget: 1000
  subtitles: true
  subtitles_offset_s: 0.0
  grounding_frames: 8
  attention_layer: 20
  scorer_options: {}
palace:
  step_s: 2.0
  view: auto
  zones: auto
  similarity: 0.6
  distance: 0.5
  place_model: models/dino
  checkpoint: null
  detector: google/owlvit-base-patch32
  vocabulary: words.txt
  tracklets: null
  tracklets_fps: null
  tracklets_width: null
poses:
  fps: null
  offset_s: null
qa:
  method: auto
  context_tokens: 1500
  least_odds: 0.4
  rotate_options: null
  auto_map_s: 1200.0
  caption_step_s: 1.0
  agent_steps: 3
reader:
  backend: openai
  model: colours
  base_url: http://127.0.0.1:39839/v1
  api_key_env: null
  max_side: 64
  prompt: null
  max_tokens: 256
  temperature: 0.0
  logprobs: true
  concurrency: 8
  timeout_s: 120.0
  retries: 3
  extra_body:
    seed: 7
grounder: {}
captioner: {}
llm:
  max_tokens: 32
judge: {}
data:
  source: null
  validation: null
  videos: null
  id_map: null
  labels: null
  frame_rates: null
  split: null
  subset: all
  benchmark: auto
  shards: null
  episode_s: 0.0
  validation_share: 0.2
  features: index
  job: 0
  jobs: 1
train:
  out: null
  steps: 4
  batch_size: 2
  learning_rate: 0.02
  weight_decay: 0.0
  hidden: 0
  picks: 1
  samples: 8
  loss: paper
  reward: single
  signal: probability
  shuffle_rewards: false
  lora_rank: 0
  validate_every: 100
  save_every: 25
  devices: 1
  nodes: 1
  wandb: disabled
eval:
  keyframes: null
  judge: true
  tolerance_s: 5.0
  ssim: none
  semantic: false
cluster:
  workers: 0
  address: null
  cpus: null
  gpus: 0.0
