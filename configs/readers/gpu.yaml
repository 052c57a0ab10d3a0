# A 7B model in this process, so frames stay here. It needs a GPU with about 20 GB.
reader:
  backend: local
  base_url: null
  api_key_env: null
  model: Qwen/Qwen2.5-VL-7B-Instruct
  max_side: 768
  max_tokens: 512
  timeout_s: 120
qa: {planner: llm, least_odds: 0}
