"""Evaluate on Haystack-LVBench, given LongVideoBench's lvb_val.json.

python eval/haystack_lvbench.py QUESTIONS --out DIR [KEY=VALUE]...
"""

from vidloci.cli import main

if __name__ == "__main__":
    main(["eval", "--config", "haystack_lvbench"])
