"""spark-submit jobs/predict.py takes the arguments of `sparktree predict`."""

import sys

from sparktree.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["predict", *sys.argv[1:]]))
