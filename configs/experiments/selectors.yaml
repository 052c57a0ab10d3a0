# Published ways to select frames, beside ours, with one encoder, one reader and eight frames.
# docs/results.md says how the question files are made. The limits are what two cores can bear.
questions:
  hour: {file: captions.jsonl, search_only: true, limit: 120}
  kitchens: {file: kitchens.jsonl, search_only: true}
  needles: {file: needles.jsonl, limit: 24}
columns: [hit@8, hit@1, accuracy, frames, looks, seconds]
settings:
  qa: {method: frames, least_odds: 0}
  tracks: {speech: never, text: never}
arms:
  top K: {settings: {search.method: topk}}
  uniform: {settings: {search.method: uniform}}
  AKS: {settings: {search.method: topk, search.selector: aks}}
  BOLT: {settings: {search.method: topk, search.selector: bolt}}
  FOCUS: {settings: {search.method: topk, search.selector: focus}}
  T*: {settings: {search.method: tstar}, limit: 6}
  vidloci:
  vidloci with top K: {settings: {search.selector: topk}}
  vidloci with likely frames only: {settings: {qa.least_odds: 0.4}}
