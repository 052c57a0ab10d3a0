# LM Studio's server on this machine, so frames stay here. `vidloci reader lmstudio` asks for its models.
reader:
  backend: openai
  base_url: http://localhost:1234/v1
  api_key_env: null
  model: ""
  max_side: 768
  max_tokens: 1024
  timeout_s: 300
qa: {planner: llm, least_odds: 0}
