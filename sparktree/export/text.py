"""Trees and tables for a terminal."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from wcwidth import wcswidth

from sparktree.export.conditions import Phrases, n_empty_branches
from sparktree.export.outcomes import Outcomes, remarks, size, title
from sparktree.export.wording import (
    amount,
    counted,
    digits_to_tell_apart,
    exact,
    figure,
    is_short,
    listing,
    percent,
    visible,
)
from sparktree.tree.fitted import FittedTree

_WIDEST = 100  # a longer cell pushes its own line out, not the whole column
_DEEPEST = 40  # deeper nodes give their depth as a number, or the text would grow as depth squared
_CLASS_COLUMNS = 6  # with more classes, a node lists its commonest

_Column = tuple[list[str], bool]  # the heading and the cells, and whether they go to the right


def text_width(text: str) -> int:
    """In terminal cells."""
    return len(text) if text.isascii() else wcswidth(text)


def format_table(frame: pd.DataFrame) -> str:
    """Without the index. Numbers go to the right, wide characters line up, and very long text goes last."""
    columns = [(_cells(column), column.dtype.kind in "iuf") for _, column in frame.items()]
    return _aligned(sorted(columns, key=lambda column: max(map(text_width, column[0])) > _WIDEST))


def _cells(column: pd.Series) -> list[str]:
    """Measures are rounded. Thresholds are not, nor is a column of numbers that are all short."""
    floats = [float(value) for value in column.dropna() if isinstance(value, float | np.floating)]
    write: Callable[[float], str] = figure
    if column.name == "threshold" or all(map(is_short, floats)):
        write = exact
    elif column.name == "prediction":
        write = partial(figure, digits=digits_to_tell_apart(np.array(floats)))
    return [visible(str(column.name)), *(_cell(value, write) for value in column)]


def _cell(value: Any, write: Callable[[float], str]) -> str:
    if isinstance(value, tuple | list | np.ndarray):
        return "(" + ", ".join(_cell(each, amount) for each in value) + ")"
    if pd.isna(value):
        return ""
    return write(float(value)) if isinstance(value, float | np.floating) else visible(str(value))


def _aligned(columns: Sequence[_Column]) -> str:
    padded = []
    for cells, is_right in columns:
        widths = [text_width(cell) for cell in cells]
        room = min(max(widths), _WIDEST)
        pairs = zip(cells, (" " * (room - width) for width in widths), strict=True)
        padded.append([gap + cell if is_right else cell + gap for cell, gap in pairs])
    return "\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True))


def _outline(tree: FittedTree, phrases: Phrases) -> Iterator[tuple[int, str, bool]]:
    """Each line's node and indented condition, and whether it stands for the node's empty branches."""
    waiting = [(tree.nodes[0], "", "", False)]
    while waiting:
        node, lead, indent, is_empty = waiting.pop()
        n_empty = n_empty_branches(tree, node)
        if is_empty and node.split:
            others = counted(n_empty, "other value")
            yield node.id, f"{lead}{phrases.names[node.split.feature]}: {others}", True
            continue
        yield node.id, lead + phrases.of_branch(node), False
        below = [(tree.nodes[i], False) for i in node.children] + [(node, True)] * bool(n_empty)
        for i, (child, is_empty) in enumerate(reversed(below)):
            fork, stem = ("├─ ", "│  ") if i else ("└─ ", "   ")
            if node.depth >= _DEEPEST:
                fork, stem = f"(depth {node.depth + 1}) ", ""
            waiting.append((child, indent + fork, indent + stem, is_empty))


def commonest(counts: np.ndarray, names: Sequence[str], most: int = 3) -> str:
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return listing([f"{names[k]} {amount(counts[k])}" for k in order[:most]], len(order))


def _count_columns(counts: np.ndarray, names: Sequence[str], prefix: str) -> list[_Column]:
    if len(names) > _CLASS_COLUMNS:
        return [([prefix + "counts", *(commonest(row, names) for row in counts)], False)]
    return [([prefix + name, *map(amount, counts[:, k].tolist())], True) for k, name in enumerate(names)]


def tree_text(tree: FittedTree) -> str:
    phrases, outcomes = Phrases(tree, brief=True), Outcomes(tree)
    ids, conditions, is_empty = zip(*_outline(tree, phrases), strict=True)
    at, has_rows = np.array(ids), ~np.array(is_empty)
    ends = [empty or not tree.nodes[i].children for i, empty in zip(ids, is_empty, strict=True)]
    columns = [
        (["node", *map(str, ids)], True),
        (["condition", *(text + " *" * end for text, end in zip(conditions, ends, strict=True))], False),
        (["rows", *map(amount, (outcomes.rows[at] * has_rows).tolist())], True),
        (["prediction", *map(outcomes.prediction, ids)], not tree.classes),
    ]
    legend = "* marks a leaf."
    if tree.classes:
        columns.append((["probability", *map(percent, outcomes.values[at].tolist())], True))
        columns += _count_columns(outcomes.counts[at] * has_rows[:, None], outcomes.class_names, "")
        if outcomes.is_weighted:
            columns += _count_columns(
                outcomes.raw_counts[at] * has_rows[:, None], outcomes.class_names, "raw "
            )
            legend += " Counts are weighted; raw counts are rows."
    else:
        columns.append((["deviation", *(figure(tree.nodes[i].deviation) for i in ids)], True))
        if outcomes.is_weighted:
            columns.append((["weight", *map(amount, outcomes.weights[at].tolist())], True))
    table = _aligned(columns)
    return "\n".join([f"{title(tree)}: {size(tree)}", "", table, "", legend, *remarks(tree)])
