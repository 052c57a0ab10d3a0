# Ollama on this machine, so frames stay here. `vidloci reader ollama` asks for its models.
reader:
  backend: openai
  base_url: http://localhost:11434/v1
  api_key_env: null
  model: ""
  max_side: 768
  max_tokens: 1024
  timeout_s: 300
  # It serves one call at a time, and its thoughts would use up max_tokens.
  concurrency: 1
  extra_body: {reasoning_effort: none}
qa: {planner: llm, least_odds: 0}
