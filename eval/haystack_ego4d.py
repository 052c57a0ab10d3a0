"""Evaluate on Haystack-Ego4D, given its JSON or Parquet file.

python eval/haystack_ego4d.py QUESTIONS --out DIR [KEY=VALUE]...
"""

from vidloci.cli import main

if __name__ == "__main__":
    main(["eval", "--config", "haystack_ego4d"])
