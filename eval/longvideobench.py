"""Evaluate on LongVideoBench, given lvb_val.json, or its folder.

python eval/longvideobench.py QUESTIONS --out DIR [KEY=VALUE]...
"""

from vidloci.cli import main

if __name__ == "__main__":
    main(["eval", "--config", "longvideobench"])
