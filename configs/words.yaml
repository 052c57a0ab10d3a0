# checkpoints/words. Add data.videos=FOLDER, which holds screencast.mp4.
data: {source: checkpoints/words/screencast.jsonl}
train: {out: runs/words}
