"""Made-up trees with every kind of rule, and rows that sit on and beside their thresholds."""

import json
import math
import tempfile
from dataclasses import asdict
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sparktree import Tree
from sparktree.tree.schema import Feature

AWKWARD = [
    "",
    " ",
    "NULL",
    "null",
    "NaN",
    "it's",
    'say "hi"',
    "back\\slash",
    "a,b",
    "<b>&amp;",
    "${x}",
    "{y}",
]
AWKWARD += [
    "line\nbreak",
    "tab\tcr\r",
    "%s ?",
    "--",
    "007",
    "7",
    "a",
    "A",
    "a ",
    "就寝",
    "\U0001f333",
    "\uffee",
]
FLOATS = [-math.inf, -1e308, -0.1, -0.0, 5e-324, 1e-300, 0.1, 0.1 + 0.2, 1 / 3, 1, 2.0**53, 1e308, math.inf]
MICROS = 1_615_689_000_000_000  # 2021-03-14 02:30 UTC


def beside(numbers, dtype=np.float64):
    with np.errstate(over="ignore"):
        exact = np.array(numbers, dtype)
        return np.concatenate([np.nextafter(exact, -np.inf), exact, np.nextafter(exact, np.inf)]).tolist()


def moments(zone):
    start = datetime(1970, 1, 1, tzinfo=zone)
    return [start + timedelta(microseconds=at + by) for at in (-5, MICROS) for by in (-1, 0, 1)]


def nominal(name, kind, levels, arrow_type, unseen=()):
    return Feature(name, kind, tuple(sorted(levels))), None, pa.array([*levels, *unseen, None], arrow_type)


def ordered(name, kind, thresholds, cells, arrow_type):
    zone = "UTC" if kind == "timestamp" else None
    return Feature(name, kind, zone=zone), thresholds, pa.array([*cells, None], arrow_type)


# Each is a feature, the thresholds that a tree may use, and the cells that a row may hold.
COLUMNS = {
    "double": ordered("double", "number", FLOATS, [*beside(FLOATS), math.nan], pa.float64()),
    "float": ordered(
        "float", "number", [0.1, 0.5], [*beside([0.1, 0.5], np.float32), math.nan], pa.float32()
    ),
    "long": ordered("long", "number", [2.5, 2.0**53], [2, 3, -(2**63), *range(2**53, 2**53 + 3)], pa.int64()),
    "decimal": ordered(
        "decimal",
        "number",
        [0.1, 0.3, 4.35],
        map(Decimal, ["0.1", "0.3", "0.31", "4.35", "5"]),
        pa.decimal128(9, 2),
    ),
    "date": ordered(
        "date", "date", [-0.5, 1, 1.5], [date(1970, 1, 1) + timedelta(n) for n in range(-1, 3)], pa.date32()
    ),
    "instant": ordered("instant", "timestamp", [-5.5, MICROS], moments(UTC), pa.timestamp("us", "UTC")),
    "wall": ordered("wall", "timestamp_ntz", [-5, MICROS + 0.5], moments(None), pa.timestamp("us")),
    "text": nominal("text", "string", AWKWARD, pa.string(), ["unseen"]),
    "flag": nominal("flag", "boolean", [False, True], pa.bool_()),
    "code": nominal("code", "number", [-3, 0, *range(100, 1500, 100), 2**53 + 1], pa.int64(), [1, 2**53]),
    "grade": nominal("grade", "number", [-1, 0, 0.1, 2.5], pa.float64(), [-0.0, 0.2, math.nan, math.inf]),
}


def tree_of(features, nodes, algorithm="cart", classes=("no", "yes"), **more):
    kind = {str: "string", bool: "boolean"}.get(type(classes[0]), "number") if classes else "number"
    document = {
        "format": "sparktree",
        "version": 1,
        "algorithm": algorithm,
        "label": {"column": "y", "kind": kind, "classes": classes},
        "features": [{k: v for k, v in asdict(each).items() if v is not None} for each in features],
        "summary": {"rows_read": 1, "left_out": {}, "notes": []},
        "nodes": nodes,
    }
    return Tree.from_json(
        json.dumps(document | {"losses": None, "thresholds": None, "cp": None, "cp_table": {}} | more)
    )


def leaf(rng, n_classes=2):
    if not n_classes:
        return {"rows": 9, "answer": [rng.normal()], "weight": 9, "deviation": 1}
    counts = rng.integers(0, 4, n_classes) + np.eye(n_classes)[rng.integers(n_classes)]
    return {"rows": 9, "answer": (counts / counts.sum()).tolist(), "counts": counts.tolist()}


def each_way_to_answer(three_classes):
    """Parametrizes a test's `options`, which are for random_tree."""
    ways = {
        "losses": {"classes": (1, 2.5), "losses": [[0, 1], [5, 0]]},
        "regression": {"classes": ()},
        "c45": {"algorithm": "c45", "classes": (False, True)},
        "thresholds": {"algorithm": "c45", "classes": three_classes, "thresholds": [1, 0, 2]},
    }
    return pytest.mark.parametrize("options", ways.values(), ids=ways)


def random_tree(seed, algorithm="cart", classes=("no", "yes"), columns=None, splits=25, surrogates=3, **more):
    rng, columns = np.random.default_rng(seed), list(columns or COLUMNS.values())
    is_cart = algorithm == "cart"

    def rule(at, n_branches, is_surrogate):
        feature, thresholds, _ = columns[at]
        if thresholds:
            flipped = bool(is_surrogate and rng.integers(2))
            return {"feature": at, "threshold": float(rng.choice(thresholds)), "flipped": flipped}
        listed = rng.permutation(len(feature.levels))[: rng.integers(n_branches, len(feature.levels) + 1)]
        listed = listed if is_cart else np.sort(listed[:n_branches])
        return {
            "feature": at,
            "branches": [sorted(listed[i::n_branches].tolist()) for i in range(n_branches)],
        }

    nodes = [leaf(rng, len(classes))]
    for i, node in enumerate(nodes):
        if splits and (i == len(nodes) - 1 or rng.random() < 0.7):
            splits -= 1
            order = rng.permutation(len(columns))[: 1 + is_cart * rng.integers(surrogates + 1)].tolist()
            levels = columns[order[0]][0].levels
            width = 2 if is_cart or not levels else int(rng.integers(2, min(len(levels), 5) + 1))
            node["children"] = [len(nodes), len(nodes) + width]
            node["rules"] = [rule(at, width, rank > 0) for rank, at in enumerate(order)]
            node["fallback"] = [0, 1, "stop"][rng.integers(3)] if is_cart else "blend"
            shares = [1] * width if is_cart else rng.dirichlet(np.ones(width)).tolist()
            nodes += [leaf(rng, len(classes)) | {"share": share} for share in shares]
    return tree_of([feature for feature, _, _ in columns], nodes, algorithm, classes, **more)


def random_rows(n_rows=400, columns=None, missing=0.15):
    rng, table = np.random.default_rng(0), {"id": np.arange(n_rows)}
    for feature, _, cells in columns or COLUMNS.values():
        table[feature.column] = cells.take(
            pa.array(rng.integers(len(cells), size=n_rows), mask=rng.random(n_rows) < missing)
        )
    return pa.table(table)


def chain(depth, algorithm="cart"):
    """A tree that peels off one value of x at each level, and rows that end at every depth."""
    rng, nodes = np.random.default_rng(0), []
    for level in range(depth):
        split = {
            "children": [2 * level + 1, 2 * level + 3],
            "rules": [{"feature": 0, "threshold": level + 0.5}],
        }
        nodes += [leaf(rng) | split | {"fallback": 1 if algorithm == "cart" else "blend"}, leaf(rng)]
    nodes.append(leaf(rng))
    for i, node in enumerate(nodes[1:] if algorithm == "c45" else []):
        node["share"] = 0.99 if i % 2 else 0.01
    rows = pa.table({"id": np.arange(depth + 2), "x": [*map(float, range(depth + 1)), None]})
    return tree_of([Feature("x", "number")], nodes, algorithm), rows


def renamed(columns, names):
    return [
        (Feature(**asdict(feature) | {"column": name}), thresholds, cells)
        for name, (feature, thresholds, cells) in zip(names, columns, strict=False)
    ]


def expect_scores(tree, rows, prediction, leaves=None, probabilities=None):
    """Compares columns, in the order of `rows`, with the tree's own routing."""
    values = tree.encode(rows)
    answers = tree.answer(values)
    assert list(prediction) == tree.predictions(answers).tolist()
    if leaves is not None:
        assert list(leaves) == tree.leaves(values).tolist()
    if probabilities is not None:
        np.testing.assert_allclose(np.array(probabilities, float), answers, rtol=0, atol=1e-12)


def balanced(depth, algorithm="cart"):
    """A full tree that halves each of `depth` features in turn, and rows with some values missing."""
    rng, features = np.random.default_rng(0), [Feature(f"x{level}", "number") for level in range(depth)]
    nodes = [leaf(rng) | {"share": 0.5} for _ in range(2 ** (depth + 1) - 1)]
    for i, node in enumerate(nodes[: 2**depth - 1]):
        node["rules"] = [{"feature": (i + 1).bit_length() - 1, "threshold": rng.normal()}]
        node |= {"children": [2 * i + 1, 2 * i + 3], "fallback": "stop" if algorithm == "cart" else "blend"}
    columns = [(feature, None, pa.array(rng.normal(size=99))) for feature in features]
    return tree_of(features, nodes, algorithm), random_rows(200, columns, missing=0.05)


def to_spark(spark, rows, folder):
    path = Path(tempfile.mkdtemp(dir=folder), "rows.parquet")
    pq.write_table(rows.rename_columns([f"c{i}" for i in range(rows.num_columns)]), path)
    return spark.read.parquet(str(path)).toDF(*rows.column_names)
