# The larger sibling of the `local` reader. It needs a GPU with about 24 GB.
reader:
  backend: local
  base_url: null
  api_key_env: null
  model: Qwen/Qwen3.5-9B
  max_side: 768
  max_tokens: 512
  timeout_s: 120
  tools: true
qa: {planner: llm, least_odds: 0}
