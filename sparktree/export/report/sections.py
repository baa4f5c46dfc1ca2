"""The tabs for rules, importance and pruning."""

from functools import partial

import numpy as np
import pandas as pd

from sparktree.export.cards import Deck
from sparktree.export.palette import BLUE, GREY, ORANGE
from sparktree.export.report.blocks import Block, Cell, chart, line, number, sheet
from sparktree.export.tables import rules_table
from sparktree.export.wording import amount, counted, figure, percent, word
from sparktree.tree.fitted import FittedTree

_CURVE_POINTS = 200


def rules_blocks(deck: Deck) -> list[Block]:
    rules, outcomes = rules_table(deck.tree, brief=True), deck.outcomes
    ids, times = rules["leaf"].tolist(), partial(number, write="{:,.2f}×".format)
    columns: dict[str, list[Cell]] = {
        "Leaf": [(str(at), at) for at in ids],
        "Conditions": rules["conditions"].tolist(),
        "Prediction": [outcomes.prediction(at) for at in ids],
    }
    if deck.tree.classes:
        columns["Probability"] = [number(value, percent) for value in rules["probability"]]
        note = "Lift is the predicted class's share of the leaf's rows over its share of all rows."
    else:
        columns["Prediction"] = [number(value, outcomes.value_text) for value in rules["prediction"]]
        columns["Deviation"] = [number(value) for value in rules["deviation"]]
        note = "Lift is the leaf's mean over the mean of all rows."
    columns["Rows"] = [number(value, amount) for value in rules["rows"]]
    columns["Share"] = [number(value, percent) for value in rules["share"]]
    lifts = rules["lift"]
    if len(deck.tree.classes) == 2:
        rare = int(outcomes.raw_counts[0, 1] <= outcomes.raw_counts[0, 0])
        name, lifts = outcomes.class_names[rare], rules.filter(regex="^lift_").iloc[:, rare]
        rates = rules.filter(regex="^rate_").iloc[:, rare]
        columns[f"Rate of {name}"] = [number(value, percent) for value in rates]
        note = f"Lift is the leaf's rate of {name} over the rate in all rows."
    columns["Lift"] = [times(value) for value in lifts]
    note += " Click a heading to sort, or a leaf to see it in the tree with its exact conditions."
    return [
        sheet("One rule for each leaf", note, list(columns), zip(*columns.values(), strict=True), linked=True)
    ]


def importance_blocks(tree: FittedTree) -> list[Block]:
    used = sorted((pair for pair in tree.importance.items() if pair[1] > 0), key=lambda pair: -pair[1])
    note = "Each feature's share of the gain of all splits"
    note += ", with credit for standing in as a surrogate." if tree.algorithm == "cart" else "."
    if n_unused := len(tree.features) - len(used):
        note += f" The tree gains nothing from {counted(n_unused, 'other feature')}."
    rows = [(word(name), number(share, percent)) for name, share in used]
    return [sheet("Importance", note, ["Feature", "Share"], rows, bars=1)] if used else []


def _thinned(table: pd.DataFrame, kept: list[int]) -> pd.DataFrame:
    """Evenly on the curve's logarithmic axis."""
    if len(table) <= _CURVE_POINTS:
        return table
    return table.iloc[np.union1d(np.geomspace(1, len(table), _CURVE_POINTS).round().astype(int) - 1, kept)]


def pruning_blocks(tree: FittedTree) -> list[Block]:
    whole = tree.cp_table
    if len(whole) < 2:
        return []
    whole["leaves"] = whole["nsplit"] + 1
    chosen = int((whole["leaves"] - tree.n_leaves).abs().argmin())
    is_validated = "xerror" in whole and whole["xerror"].notna().any()
    best = int(whole["xerror"].argmin()) if is_validated else chosen
    table = _thinned(whole, [chosen, best])
    headings = {"leaves": "Leaves", "cp": "cp", "rel_error": "Training error"}
    lines = [line("training rows", BLUE, table[["leaves", "rel_error"]].to_numpy())]
    note = "Each point is a subtree, with its error relative to that of a single leaf."
    if is_validated:
        headings |= {"xerror": "Held-out error", "xstd": "Standard error"}
        limit = whole["xerror"].iloc[best] + whole["xstd"].iloc[best]
        guide = [(1, limit), (whole["leaves"].max(), limit)]
        lines.append(line("held-out rows", ORANGE, table[["leaves", "xerror", "xstd"]].to_numpy()))
        lines.append(line("lowest + one standard error", GREY, guide, is_guide=True))
        note += " Where the held-out error stops falling, more leaves only fit noise."
    mark = (tree.n_leaves, f"this tree: {counted(tree.n_leaves, 'leaf', 'leaves')}")
    listed = "Pruning just above a row's cp gives that subtree; a tree larger than this one needs a new fit."
    if len(table) < len(whole):
        listed += f" These are {len(table):,} of {len(whole):,} rows: tree.cp_table has them all."
    rows = [[number(value, figure) for value in row] for row in table[list(headings)].to_numpy()]
    return [
        chart("Pruning curve", note, "leaves", "relative error", lines, logX=True, mark=mark),
        sheet("Subtrees", listed, list(headings.values()), rows, marked=table.index.get_loc(chosen)),
    ]
