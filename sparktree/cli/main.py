"""The `sparktree` command. Nothing heavy is imported until a command runs."""

import io
import sys
from collections.abc import Sequence
from importlib import import_module

from sparktree.cli.failures import INTERRUPTED, explain_failure
from sparktree.cli.parsing import parse


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # a scheduler's locale is often plain ASCII
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    verbose = False
    try:
        options = parse(sys.argv[1:] if argv is None else argv)
        verbose = options.verbose
        import_module(f"sparktree.cli.{options.command}").run(options)
    except SystemExit as stop:  # argparse has printed the help or the version
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:
        code, message = explain_failure(error, verbose)
        print(f"sparktree: {message}", file=sys.stderr)
        return code
    return 0
