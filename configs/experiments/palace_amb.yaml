# VideoMindPalace's table 3, on the Active Memories Benchmark.
questions: AMB
config: amb
settings: {data.videos: EPIC-KITCHENS}
arms:
  sqa: {settings: {qa.method: sqa}}
  amego: {settings: {qa.method: amego}}
  llovi: {settings: {qa.method: llovi}}
  igvlm: {settings: {qa.method: igvlm}}
  videotree: {settings: {qa.method: videotree}}
  videoagent_wang: {settings: {qa.method: videoagent_wang}}
  videoagent_fan: {settings: {qa.method: videoagent_fan}}
  palace: {settings: {qa.method: palace}}
