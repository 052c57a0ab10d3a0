"""Evaluate on VMB, given a file from `vidloci generate`.

python eval/vmb.py QUESTIONS --out DIR [KEY=VALUE]...
"""

from vidloci.cli import main

if __name__ == "__main__":
    main(["eval", "--config", "vmb"])
