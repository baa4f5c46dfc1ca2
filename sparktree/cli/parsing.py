"""Arguments, laid over a configuration file, laid over the defaults."""

import argparse
import codecs
from collections.abc import Sequence
from typing import Any, NoReturn

import sparktree
from sparktree.cli.config import read_config, suggestion
from sparktree.cli.options import COMMANDS, OPTIONS, REQUIRED, SECTIONS, Option, options_of
from sparktree.errors import ParameterError

Options = argparse.Namespace  # an attribute for each of OPTIONS, and `command`


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ParameterError(f"{message}. See `{self.prog} --help`.")


def parse(argv: Sequence[str]) -> Options:
    parsed, unknown = _parser().parse_known_args(argv or ["--help"])
    given = vars(parsed)
    command, config = given.pop("command"), given.pop("config", None)
    if unknown:
        flags = [option.flag for option in options_of(command).values()]
        raise ParameterError(f"{command} does not take {unknown[0]!r}.{suggestion(unknown[0], flags)}")
    empty = {"names": list, "list": list, "pairs": dict}
    values = {
        name: empty[each.shape]() if each.shape in empty else each.default for name, each in OPTIONS.items()
    }
    values |= read_config(config, command) if config else {}
    for name, value in given.items():
        if value is not None:
            values[name] = values[name] | dict(value) if OPTIONS[name].shape == "pairs" else value
    for name in REQUIRED[command]:
        if not values[name]:
            option = OPTIONS[name]
            wanted = option.metavar if name == _positional(command) else f"{option.flag} {option.metavar}"
            raise ParameterError(f"{command} needs {wanted}: {option.help}.")
    options = Options(command=command, config=config, **values)
    _check(options)
    return options


def _positional(command: str) -> str:
    return REQUIRED[command][0]


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="sparktree", description=sparktree.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"sparktree {sparktree.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for command, purpose in COMMANDS.items():
        first, *rest = (OPTIONS[name] for name in REQUIRED[command])
        usage = " ".join([first.metavar, *(f"{each.flag} {each.metavar}" for each in rest), "[options]"])
        sub = commands.add_parser(
            command,
            help=purpose,
            description=purpose,
            usage=f"%(prog)s {usage}",
            allow_abbrev=False,
            epilog="Exit codes: 0 done, 1 failure, 2 bad input, 3 score below the bar.",
        )
        sub.add_argument(first.name, nargs="?", metavar=first.metavar, help=first.help)
        sub.add_argument("--config", metavar="FILE", help="options as TOML; flags override them")
        for title, section in SECTIONS.items():
            group = sub.add_argument_group(title)
            for option in section:
                if option.name in options_of(command) and option is not first:
                    group.add_argument(option.flag, help=option.help, **_reading(option))
    return parser


def _reading(option: Option) -> dict[str, Any]:
    def pair(text: str) -> tuple[str, Any]:
        name, is_pair, value = text.partition("=")
        if not (is_pair and name.strip()):
            raise argparse.ArgumentTypeError(f"expected {option.metavar}, not {text!r}")
        return name.strip(), option.type(value)

    def names(text: str) -> list[str]:
        return [name.strip() for name in text.split(",") if name.strip()]

    if option.shape == "switch":
        return {"action": "store_true", "default": None}
    shapes: dict[str, dict[str, Any]] = {
        "one": {"type": option.type, "choices": option.choices or None},
        "names": {"type": names, "action": "extend"},
        "list": {"action": "append"},
        "pairs": {"type": pair, "action": "append"},
    }
    return {"metavar": option.metavar or None, **shapes[option.shape]}


def _check(options: Options) -> None:
    def require(name: str, holds: bool, wanted: str) -> None:
        if not holds:
            raise ParameterError(f"{OPTIONS[name].flag} must be {wanted}, but is {getattr(options, name)!r}.")

    for name, least in ("node", 0), ("skip", 0), ("top", 1), ("max_leaves", 1), ("partitions", 1):
        require(name, getattr(options, name) is None or getattr(options, name) >= least, f"{least} or more")
    require("holdout", options.holdout is None or 0 < options.holdout < 1, "between 0 and 1")
    mark = options.delimiter = {"\\t": "\t", "tab": "\t"}.get(options.delimiter, options.delimiter)
    require(
        "delimiter",
        mark is None or (len(mark) == 1 and mark.isascii() and mark not in '"\r\n'),
        "one character",
    )
    require(
        "thousands", not options.thousands or options.thousands != options.decimal, "other than --decimal"
    )
    require(
        "partition",
        all(map(str.isidentifier, options.partition)) and all(options.partition.values()),
        "NAME=VALUE",
    )
    try:
        codecs.lookup(options.encoding)
    except LookupError:
        require("encoding", False, "the name of an encoding, such as cp1252, cp932 or utf-16")
