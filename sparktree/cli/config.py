"""Options from a TOML file: keys at the top serve every command that has them, a [command] table only one."""

import tomllib
from collections.abc import Iterable
from datetime import date
from difflib import get_close_matches
from typing import Any

from sparktree.cli.options import COMMANDS, OPTIONS, Option, options_of, parameter
from sparktree.errors import ParameterError

_WORDS: dict[Any, str] = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


def suggestion(name: str, known: Iterable[str]) -> str:
    names = list(known)
    near = [each for each in names if sorted(each) == sorted(name)] or get_close_matches(name, names, n=1)
    return f" Did you mean {near[0]!r}?" if near else ""


def read_config(path: str, command: str) -> dict[str, Any]:
    """The whole file is checked, so that a slip in tonight's last step shows in its first."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            document = tomllib.loads(file.read())
    except (OSError, ValueError) as error:
        raise ParameterError(f"The configuration {path} cannot be read: {error}") from None
    tables = {name: document.pop(name) for name in COMMANDS if isinstance(document.get(name), dict)}
    values = _checked(document, OPTIONS, path)
    own = {name: _checked(table, options_of(name), f"[{name}] of {path}") for name, table in tables.items()}
    for name, value in own.get(command, {}).items():
        values[name] = values.get(name, {}) | value if isinstance(value, dict) else value
    return {name: value for name, value in values.items() if name in options_of(command)}


def _checked(table: dict[str, Any], known: dict[str, Option], where: str) -> dict[str, Any]:
    values = {}
    for key, value in table.items():
        if (option := known.get(key.replace("-", "_"))) is None:
            hint = " Parameters go under [train.param]." if key != key.lower() else ""
            raise ParameterError(
                f"Unknown key {key!r} in {where}.{suggestion(key, [*known, *COMMANDS]) or hint}"
            )
        values[option.name] = _value(option, value, f"{key} in {where}")
    return values


def _value(option: Option, value: Any, what: str) -> Any:
    if option.shape in ("names", "list"):
        return [_single(option, each, what) for each in (value if isinstance(value, list) else [value])]
    if option.shape != "pairs":
        return _single(option, value, what)
    if not isinstance(value, dict):
        raise ParameterError(f"{what} must be a table of {option.metavar}, but is {value!r}.")
    if option.name == "conf":
        return _spark_settings(value)
    return {name: _single(option, each, f"{name} of {what}") for name, each in value.items()}


def _single(option: Option, value: Any, what: str) -> Any:
    if option.type is parameter:
        return value
    if (option.type, type(value)) in ((float, int), (str, int), (str, date)):
        value = option.type(value)
    if type(value) is not option.type or (option.choices and value not in option.choices):
        wanted = " or ".join(map(repr, option.choices)) or _WORDS[option.type]
        raise ParameterError(f"{what} must be {wanted}, but is {value!r}.")
    return value


def _spark_settings(table: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """TOML reads the unquoted key spark.driver.memory as tables within tables."""
    settings: dict[str, str] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            settings |= _spark_settings(value, f"{prefix}{key}.")
        else:
            settings[prefix + key] = str(value).lower() if isinstance(value, bool) else str(value)
    return settings
