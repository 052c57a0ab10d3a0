# VideoMindPalace's ablation: zones by time, by its clustering, and by ours.
questions: vmb.jsonl
config: vmb
arms:
  time: {settings: {palace.zones: time}}
  paper: {settings: {palace.zones: paper}}
  auto: {settings: {palace.zones: auto}}
