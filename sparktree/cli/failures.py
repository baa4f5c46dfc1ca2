"""Exit codes, and one message for whatever went wrong."""

import re
import traceback

from sparktree.errors import SparktreeError

FAILURE, BAD_INPUT, BELOW_BAR, INTERRUPTED = 1, 2, 3, 130

_OUR_ERROR_IN_TASK = re.compile(r"sparktree\.errors\.\w+: (.+)")
_SPARK_ERROR = re.compile(r"\[([A-Z][A-Z_]{5,})[A-Z_.]*\] .*?(?= SQLSTATE|$)", re.MULTILINE)
_SPARK_INPUT_ERRORS = {
    "ARITHMETIC_OVERFLOW",
    "CANNOT_PARSE_TIMESTAMP",
    "CANNOT_READ_FILE_FOOTER",
    "CAST_INVALID_INPUT",
    "CAST_OVERFLOW",
    "DATA_SOURCE_NOT_FOUND",
    "DIVIDE_BY_ZERO",
}
_DAMAGED_FILE = re.compile(r"\S+ is not a Parquet file|Malformed ORC file \S+")


class BelowBar(Exception):
    """The model's score is not good enough."""


def explain_failure(error: Exception, verbose: bool = False) -> tuple[int, str]:
    if verbose:
        traceback.print_exception(error)
    if isinstance(error, BelowBar):
        return BELOW_BAR, str(error)
    if isinstance(error, SparktreeError):
        hint = " On the command line that is --task regression." if "CARTRegressor" in str(error) else ""
        return BAD_INPUT, f"{error}{hint}"
    if isinstance(error, OSError):
        return FAILURE, str(error)
    text = str(error).strip()
    if found := _OUR_ERROR_IN_TASK.search(text):
        return BAD_INPUT, found[1]
    if found := _DAMAGED_FILE.search(text):
        return BAD_INPUT, f"{found[0]}. Write it again, or pass --input-format."
    causes = list(_SPARK_ERROR.finditer(text))
    if found := next((each for each in causes if each[1] in _SPARK_INPUT_ERRORS), None):
        return BAD_INPUT, found[0]
    first = causes[0][0] if causes else " ".join(text.splitlines()[:2])
    if any(kind.__name__ == "AnalysisException" for kind in type(error).__mro__):
        return BAD_INPUT, first
    return FAILURE, f"{type(error).__name__}: {first}" + ("" if verbose else " (--verbose shows more)")
