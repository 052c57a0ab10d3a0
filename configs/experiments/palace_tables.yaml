# VideoMindPalace's tables 1 and 2.
questions:
  NExT-QA: {file: nextqa/val.csv, config: nextqa}
  IntentQA: {file: intentqa/test.csv, config: intentqa}
  EgoSchema: {file: egoschema/questions.json, config: egoschema}
  VMB: {file: vmb.jsonl, config: vmb}
arms:
  llovi: {settings: {qa.method: llovi}}
  igvlm: {settings: {qa.method: igvlm}}
  videotree: {settings: {qa.method: videotree}}
  videoagent_wang: {settings: {qa.method: videoagent_wang}}
  videoagent_fan: {settings: {qa.method: videoagent_fan}}
  palace: {settings: {qa.method: palace}}
