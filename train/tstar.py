"""Train the search's head: the same as `vidloci train tstar`."""

from vidloci.cli import main

if __name__ == "__main__":
    main(["train", "tstar"])
