"""Train the zone embedding: the same as `vidloci train zones`."""

from vidloci.cli import main

if __name__ == "__main__":
    main(["train", "zones"])
