"""Evaluate on IntentQA, given test.csv.

python eval/intentqa.py QUESTIONS --out DIR [KEY=VALUE]...
"""

from vidloci.cli import main

if __name__ == "__main__":
    main(["eval", "--config", "intentqa"])
