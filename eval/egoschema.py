"""Evaluate on EgoSchema, given questions.json.

python eval/egoschema.py QUESTIONS --out DIR [KEY=VALUE]...
"""

from vidloci.cli import main

if __name__ == "__main__":
    main(["eval", "--config", "egoschema"])
