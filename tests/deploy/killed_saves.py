"""Save the model NEW over copies of the folder OLD, killed one step later each time: OLD NEW COPIES."""

import os
import shutil
import signal
import sys
from itertools import count

from sparktree.ml.models import TreeModel

STEPS = {"open", "os.mkdir", "os.remove", "os.rename", "os.rmdir"}


def die_at(step):
    steps = count()

    def hook(event, arguments):
        if event in STEPS and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)


def main(old, new, copies):
    writer = TreeModel.load(new).write().overwrite().keepPrevious().withFiles({"report.html": "new"})
    for step in count():
        folder = shutil.copytree(old, f"{copies}/{step:03}")
        child = os.fork()
        if not child:
            die_at(step)
            writer.save(folder)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status != -signal.SIGKILL:
            return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
