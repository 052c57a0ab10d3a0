# Frames, questions and nearby subtitles are sent to OpenAI. The key comes from OPENAI_API_KEY.
# Models come and go, so `vidloci reader openai` asks for the list.
reader:
  backend: openai
  base_url: null
  api_key_env: null
  model: ""
  max_side: 768
  max_tokens: 1024
  timeout_s: 120
qa: {planner: llm, least_odds: 0}
