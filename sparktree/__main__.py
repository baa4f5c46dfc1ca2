import sys

from sparktree.cli.main import main

sys.exit(main())
