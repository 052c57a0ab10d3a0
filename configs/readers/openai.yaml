# Frames, questions and nearby subtitles are sent to OpenAI. The key comes from OPENAI_API_KEY.
reader:
  backend: openai
  base_url: null
  api_key_env: null
  model: gpt-4.1
  max_side: 768
  max_tokens: 1024
  timeout_s: 120
qa: {planner: llm, least_odds: 0}
