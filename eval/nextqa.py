"""Evaluate on NExT-QA, given val.csv.

python eval/nextqa.py QUESTIONS --out DIR [KEY=VALUE]...
"""

from vidloci.cli import main

if __name__ == "__main__":
    main(["eval", "--config", "nextqa"])
