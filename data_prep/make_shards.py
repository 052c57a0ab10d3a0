"""Write training shards: the same as `vidloci shards`."""

from vidloci.cli import main

if __name__ == "__main__":
    main(["shards"])
