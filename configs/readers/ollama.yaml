# Ollama on this machine, so frames stay here. First: `ollama pull qwen2.5vl:7b`,
# and start it with OLLAMA_CONTEXT_LENGTH=16384, or it drops the first frames.
reader:
  backend: openai
  base_url: http://localhost:11434/v1
  api_key_env: null
  model: qwen2.5vl:7b
  max_side: 768
  max_tokens: 1024
  timeout_s: 300
qa: {planner: llm, least_odds: 0}
