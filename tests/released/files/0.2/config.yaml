device: cpu
encoder: {model: models/siglip, backend: torch, precision: float32}
search: {k: 2, rounds: 1, grid: 2}
tracks: {text: never, meaning_model: null}
palace: {place_model: models/dino, vocabulary: words.txt, step_s: 2}
reader: {backend: openai, model: colours, max_side: 64}
train: {steps: 4, batch_size: 2, rank: 4, wandb: disabled}
