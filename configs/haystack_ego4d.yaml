# Add data.videos=FOLDER. SSIM is as the benchmark's released scorer computes it.
search: {k: 8, subtitles: false}
qa: {method: frames, least_odds: 0}
eval: {ssim: released}
tracks: {speech: never, text: never, meaning_model: null}
