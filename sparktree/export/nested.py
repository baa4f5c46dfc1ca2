"""A tree as nested dicts."""

from typing import Any

from sparktree.errors import LimitError
from sparktree.export.conditions import empty_branches
from sparktree.tree.fitted import FittedTree
from sparktree.tree.nodes import BLEND, STOP, Cut, Grouping, Node, Rule

MAX_EMPTY_LEAVES = 2_000_000


def _rule_keys(tree: FittedTree, rule: Rule) -> dict[str, Any]:
    feature = tree.features[rule.feature]
    if isinstance(rule, Cut):
        return {"feature": feature.name, "threshold": feature.value_at(rule.threshold)}
    levels = feature.levels or ()
    return {
        "feature": feature.name,
        "branches": [[levels[code] for code in codes] for codes in rule.branches],
    }


def _surrogate_keys(tree: FittedTree, rule: Rule) -> dict[str, Any]:
    direction = {"flipped": rule.flipped} if isinstance(rule, Cut) else {}
    return _rule_keys(tree, rule) | direction | {"agreement": rule.agreement}


def _leaf_keys(node: Node, prediction: Any) -> dict[str, Any]:
    record = {"id": node.id, "rows": node.rows, "weight": node.weight, "prediction": prediction}
    if not node.counts:
        return record | {"mean": node.answer[0], "deviation": node.deviation}
    lists = {"counts": node.counts, "raw_counts": node.raw_counts, "probabilities": node.answer}
    return record | {key: list(values) for key, values in lists.items()}


def nested(tree: FittedTree) -> dict[str, Any]:
    if tree.n_leaves - len(tree.forest) > MAX_EMPTY_LEAVES:
        raise LimitError(
            f"This tree has {tree.n_leaves:,} leaves, nearly all for levels that no row took, and to_dict "
            f"lists at most {MAX_EMPTY_LEAVES:,} such. Use node_table or to_json, which leave them out."
        )
    predictions = tree.predictions(tree.answers).tolist()
    records = [_leaf_keys(node, predictions[node.id]) for node in tree.nodes]
    for node, record in zip(tree.nodes, records, strict=True):
        if not node.split:
            continue
        split, children = node.split, [records[i] for i in node.children]
        if isinstance(split, Grouping) and (untaken := empty_branches(tree, node)):
            by_codes = dict(zip(split.branches, children, strict=True))
            for code in untaken:  # such a leaf answers as its parent, and under its id
                zeros = {key: [0.0] * len(node.counts) for key in ("counts", "raw_counts")}
                by_codes[code,] = _leaf_keys(node, predictions[node.id]) | {"rows": 0, "weight": 0.0} | zeros
            split = Grouping(split.feature, tuple(sorted(by_codes)))
            children = [by_codes[codes] for codes in split.branches]
        record |= _rule_keys(tree, split) | {
            "gain": node.gain,
            "surrogates": [_surrogate_keys(tree, rule) for rule in node.surrogates],
            "fallback": {STOP: "stop", BLEND: "blend"}.get(node.fallback, node.fallback),
            "children": children,
        }
    return records[0]
