"""Evaluate on NExT-GQA, given test.csv.

python eval/nextgqa.py QUESTIONS --out DIR [KEY=VALUE]...
"""

from vidloci.cli import main

if __name__ == "__main__":
    main(["eval", "--config", "nextgqa"])
