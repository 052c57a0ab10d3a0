"""Evaluate on AMB, given the folder of Q1.json to Q8.json.

python eval/amb.py QUESTIONS --out DIR [KEY=VALUE]...
"""

from vidloci.cli import main

if __name__ == "__main__":
    main(["eval", "--config", "amb"])
