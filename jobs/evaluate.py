"""spark-submit jobs/evaluate.py takes the arguments of `sparktree evaluate`."""

import sys

from sparktree.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
