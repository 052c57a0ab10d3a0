"""Train the action head: the same as `vidloci train actions`."""

from vidloci.cli import main

if __name__ == "__main__":
    main(["train", "actions"])
