# The 342 questions of LongVideoBench that LV-Haystack keeps. SSIM is as its released scorer computes it.
data: {subset: haystack}
search: {k: 8, subtitles: false}
qa: {method: frames, least_odds: 0}
eval: {ssim: released}
tracks: {speech: never, text: never, meaning_model: null}
