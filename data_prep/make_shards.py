"""Write training shards: the same as `vidloci shards`."""

from vidloci.cli._main import main

if __name__ == "__main__":
    main(["shards"])
