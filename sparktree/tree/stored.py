"""The stored form of a tree: versioned JSON that lists the nodes flat."""

import json
from dataclasses import asdict, fields
from math import isinf
from typing import Any

import numpy as np

from sparktree.errors import ModelError
from sparktree.tree.fitted import FittedTree, Summary
from sparktree.tree.forest import BLEND, LEVEL, RULE, STOP, Forest, offsets
from sparktree.tree.nodes import Cut, Detail, Grouping, Node, Rival, Rule
from sparktree.tree.schema import Feature, Label

FORMAT, VERSION = "sparktree", 1
TREE_FILE = "tree.json"  # its name in a model's folder
_FALLBACKS = {STOP: "stop", BLEND: "blend"}


def _number(value: float | None) -> float | str | None:
    """JSON has no infinity; float() reads these words back."""
    return ("Infinity" if value > 0 else "-Infinity") if value is not None and isinf(value) else value


def _write_levels(levels: tuple, kind: str) -> list:
    return [_number(level) for level in levels] if kind == "number" else list(levels)


def _read_levels(levels: list, kind: str) -> tuple:
    return tuple(float(level) if kind == "number" and isinstance(level, str) else level for level in levels)


def _write_feature(feature: Feature) -> dict:
    record = {each.name: getattr(feature, each.name) for each in fields(feature)}
    record |= {"low": _number(feature.low), "high": _number(feature.high)}
    if feature.levels is not None:
        record["levels"] = _write_levels(feature.levels, feature.kind)
    return {key: value for key, value in record.items() if value is not None}


def _read_feature(record: dict) -> Feature:
    parsed: dict[str, Any] = {key: float(record[key]) for key in ("low", "high") if key in record}
    if "levels" in record:
        parsed["levels"] = _read_levels(record["levels"], record["kind"])
    return Feature(**record | parsed)


def _write_rule(rule: Rule) -> dict:
    record: dict[str, Any] = {"feature": rule.feature}
    if isinstance(rule, Grouping):
        record["branches"] = rule.branches
    else:
        record["threshold"] = _number(rule.threshold)
        if rule.flipped:
            record["flipped"] = True
    return record if rule.agreement == 1 else record | {"agreement": rule.agreement}


def _read_rule(record: dict) -> Rule:
    agreement = float(record.get("agreement", 1))
    if "branches" in record:
        return Grouping(record["feature"], tuple(map(tuple, record["branches"])), agreement)
    return Cut(record["feature"], float(record["threshold"]), record.get("flipped", False), agreement)


def _write_node(node: Node, strength: float, detail: Detail | None) -> dict:
    record: dict[str, Any] = {"rows": node.rows, "answer": node.answer}
    if node.counts:
        record["counts"] = node.counts
        if node.raw_counts != node.counts:
            record["raw_counts"] = node.raw_counts
    else:
        record |= {"weight": node.weight, "deviation": node.deviation}
    if node.share != 1:
        record["share"] = node.share
    if node.split:
        record["children"] = [node.children.start, node.children.stop]
        record["rules"] = [_write_rule(rule) for rule in (node.split, *node.surrogates)]
        record["fallback"] = _FALLBACKS.get(node.fallback, node.fallback)
        record |= {"gain": node.gain, "strength": strength}
    if detail:
        rivals = [_write_rule(rival.split) | {"gain": rival.gain} for rival in detail.rivals]
        record["detail"] = asdict(detail) | {"rivals": rivals}
    return record


def _read_detail(record: dict) -> Detail:
    return Detail(
        edges=tuple(record["edges"]),
        codes=tuple(record["codes"]),
        bins=tuple(map(tuple, record["bins"])),
        missing=tuple(record["missing"]),
        rivals=tuple(Rival(_read_rule(rival), float(rival["gain"])) for rival in record["rivals"]),
    )


def write_tree(tree: FittedTree) -> str:
    strengths, label = tree.forest.nodes["strength"].tolist(), tree.label
    document = {
        "format": FORMAT,
        "version": VERSION,
        "algorithm": tree.algorithm,
        "label": asdict(label) | {"classes": _write_levels(label.classes, label.kind)},
        "features": [_write_feature(feature) for feature in tree.features],
        "summary": asdict(tree.summary),
        "losses": None if tree.losses is None else tree.losses.tolist(),
        "thresholds": tree.thresholds,
        "cp": tree.cp,
        "cp_table": {name: column.tolist() for name, column in tree.cp_columns.items()},
        "nodes": [_write_node(node, strengths[node.id], tree.details.get(node.id)) for node in tree.nodes],
    }
    return json.dumps(document, allow_nan=False, separators=(",", ":"))


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(what)


def _read_forest(records: list[dict], features: tuple[Feature, ...], n_classes: int) -> Forest:
    """Kernels trust every index, so each one is checked here."""
    fallbacks = {word: code for code, word in _FALLBACKS.items()}
    rules, totals, links, depths = [], [], [], [0]
    levels: list[tuple[int, int]] = []
    for i, record in enumerate(records):
        first, stop = record.get("children", (len(depths), len(depths)))
        _require(i < len(depths) == first <= stop, f"node {i} is out of order")
        depths += [depths[i] + 1] * min(stop - first, len(records))
        fallback = fallbacks.get(record.get("fallback", "stop"), record.get("fallback"))
        own = [_read_rule(rule) for rule in record.get("rules", [])]
        _require(
            bool(own) == (stop > first) and fallback in range(BLEND, stop - first), f"node {i} is incomplete"
        )
        for rule in own:
            _require(rule.feature in range(len(features)), f"node {i} names no feature")
            domain = features[rule.feature].levels
            if isinstance(rule, Cut):
                _require(domain is None and stop - first == 2, f"node {i} has a misplaced threshold")
                rules.append(
                    (rule.feature, bool(rule.flipped), len(levels), 0, rule.threshold, rule.agreement)
                )
                continue
            pairs = sorted((code, branch) for branch, codes in enumerate(rule.branches) for code in codes)
            in_domain = pairs and 0 <= pairs[0][0] <= pairs[-1][0] < len(domain or ())
            _require(in_domain and len(rule.branches) == stop - first, f"node {i} has misplaced levels")
            rules.append((rule.feature, False, len(levels), len(pairs), 0.0, rule.agreement))
            levels += pairs
        scores = [record.get(key, default) for key, default in (("share", 1), ("gain", 0), ("strength", 0))]
        links.append((first, stop - first, len(own), fallback, record["rows"], *scores))
        if n_classes:
            totals.append(record["counts"] + record.get("raw_counts", record["counts"]))
        else:
            totals.append([record["weight"], record["answer"][0], record["deviation"]])
    _require(len(depths) == len(records), "nodes are missing")
    forest = Forest.empty(2 * n_classes or 3)
    forest.add_leaves(len(records))
    names = ("first_child", "n_children", "n_rules", "fallback", "rows", "share", "gain", "strength")
    for name, column in zip(names, zip(*links, strict=True), strict=True):
        forest.nodes[name] = column
    forest.nodes["depth"], forest.nodes["first_rule"] = depths, offsets(forest.nodes["n_rules"])
    table = np.array(totals, float).reshape(forest.totals.shape)
    return Forest(forest.nodes, table, np.array(rules, RULE), np.array(levels, LEVEL))


def _read_document(document: dict) -> FittedTree:
    features = tuple(map(_read_feature, document["features"]))
    named, records, summary = document["label"], document["nodes"], document["summary"]
    label = Label(named["column"], named["kind"], _read_levels(named["classes"], named["kind"]))
    n_classes, losses = len(label.classes), document["losses"]
    _require(document["algorithm"] in ("cart", "c45"), "the algorithm is unknown")
    tree = FittedTree(
        algorithm=document["algorithm"],
        features=features,
        label=label,
        forest=_read_forest(records, features, n_classes),
        answers=np.array([record["answer"] for record in records], float).reshape(
            len(records), n_classes or 1
        ),
        summary=Summary(summary["rows_read"], summary["left_out"], tuple(summary["notes"])),
        losses=None if losses is None else np.array(losses, float).reshape(n_classes, n_classes),
        cp=document["cp"],
        cp_columns={name: np.array(column) for name, column in document["cp_table"].items()},
        details={i: _read_detail(record["detail"]) for i, record in enumerate(records) if "detail" in record},
    )
    return tree.with_thresholds(document["thresholds"])


def read_tree(text: str | bytes, origin: str = "The text") -> FittedTree:
    """`origin` names the source in errors."""
    try:
        document = json.loads(text)
        _require(document["format"] == FORMAT, "it has another format")
        if document["version"] > VERSION:
            raise ModelError(
                f"{origin} has format version {document['version']}, but this release of sparktree reads "
                f"up to version {VERSION}. Upgrade sparktree."
            )
        return _read_document(document)
    except ModelError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ModelError(
            f"{origin} is damaged or is not a sparktree model ({cause}). Restore it or train again."
        ) from None
