# A model of 4 billion parameters in this process, so frames stay here. It needs about 12 GB on a GPU or on
# Apple silicon, and about 22 GB on a processor without bfloat16.
reader:
  backend: local
  base_url: null
  api_key_env: null
  model: Qwen/Qwen3.5-4B
  max_side: 768
  max_tokens: 512
  timeout_s: 120
  tools: true
qa: {planner: llm, least_odds: 0}
