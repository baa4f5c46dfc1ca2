"""A tree as steps of one kind, which a short loop in the JVM can take.

A step compares one value with a threshold and names what follows a low, a high and a missing value. A
surrogate is the step that follows a missing value, and a rule on categories is a binary search on the code.
"""

from dataclasses import dataclass

import numpy as np

from sparktree.tree.fitted import ROOT
from sparktree.tree.forest import BLEND, Forest, offsets, spans

MISSING, N_EXITS = 2, 3  # a step's exits are for a low value, a high one and a missing one
_LAST_INT = 2**31 - 1


@dataclass(frozen=True)
class Steps:
    """A row's address holds the number of a step, and in its low bits the place of the value to compare,
    which saves a look-up. Past the steps come the ends: one for stopping at each node, then one for being
    divided at each.

    Steps are sorted into stages, and lead only to later ones. Surrogates come last and belong to no stage.
    """

    thresholds: np.ndarray  # [step]
    exits: np.ndarray  # [step, N_EXITS]: addresses
    entries: np.ndarray  # [node]: the address at which a row enters the node
    place_bits: int
    stage_ends: list[int]
    longest: int  # no path has more steps

    def __len__(self) -> int:
        return len(self.thresholds)

    def arrays(self, start: int = 0, stop: int | None = None) -> dict[str, np.ndarray]:
        return {"thresholds": self.thresholds[start:stop], "exits": self.exits[start:stop].ravel()}


def _runs(forest: Forest, exits: np.ndarray, unlisted: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Rows (rule, first code, target): for each rule on categories, the runs of codes that go one way.

    `exits[rule] + branch` is the target of a listed level, and `unlisted[rule]` of any other.
    """
    rules = forest.rules
    owners = np.repeat(np.arange(len(rules)), rules["n_levels"])
    listed = forest.levels[spans(rules["first_level"], rules["n_levels"])]
    grouping = np.flatnonzero(rules["n_levels"])
    # A run may start at a listed code, just after one, or at 0. Where these coincide the first wins.
    rule = np.concatenate([owners, owners, grouping])
    code = np.concatenate([listed["code"], listed["code"] + 1, np.zeros_like(grouping)])
    target = np.concatenate([exits[owners] + listed["branch"], unlisted[owners], unlisted[grouping]])
    _, first = np.unique(rule << 32 | code, return_index=True)
    runs = np.stack([rule, code, target], axis=1)[first[code[first] < sizes[rule[first]]]]
    return runs[np.diff(runs[:, [0, 2]], axis=0, prepend=-1).any(axis=1)]


def compile_steps(forest: Forest, places: np.ndarray, n_levels: np.ndarray) -> Steps:
    """`places`, of the values in a row's array, and `n_levels` follow the features."""
    nodes, rules = forest.nodes, forest.rules
    n_nodes, n_rules = len(nodes), len(rules)
    # Until there are addresses, a target is: entering a node, stopping, being divided, or a comparison.
    stop, divide, compare = n_nodes, 2 * n_nodes, 3 * n_nodes
    owner = np.repeat(np.arange(n_nodes), nodes["n_rules"])
    children, fallback = nodes["first_child"][owner].astype(np.int64), nodes["fallback"][owner]
    is_last = np.diff(owner, append=-1) != 0
    unplaced = np.where(fallback >= 0, children + fallback, stop + owner)
    unlisted = np.where(is_last, unplaced, compare + np.arange(n_rules) + 1)
    missing = np.where(is_last & (fallback == BLEND), divide + owner, unlisted)

    # Comparison i is the first of rule i, and its only one if the rule is a threshold.
    run_rule, run_code, run_target = _runs(forest, children, unlisted, n_levels[rules["feature"]]).T
    thresholds = np.concatenate([rules["threshold"], np.zeros(len(run_rule))])
    rule_of = np.concatenate([np.arange(n_rules), np.zeros_like(run_rule)])
    targets = np.zeros((len(thresholds), N_EXITS), np.int64)
    targets[:n_rules] = np.stack([children + rules["flipped"], children + 1 - rules["flipped"], missing], 1)
    at, counts = np.unique(run_rule, return_counts=True)
    first, size, lengths = offsets(counts), n_rules, np.ones(n_rules, np.int64)
    delays = np.zeros_like(rule_of)  # steps before this one in its rule
    while len(at):  # halve each range of runs
        half = counts // 2
        thresholds[at] = run_code[first + half] - 0.5
        first, counts = np.concatenate([first, first + half]), np.concatenate([half, counts - half])
        goes, is_open = run_target[first], counts > 1
        new = size + np.arange(is_open.sum())
        goes[is_open] = compare + new
        targets[at, :2] = goes.reshape(2, -1).T
        at, first, counts, size = new, first[is_open], counts[is_open], size + len(new)
        rule_of[at] = run_rule[first]
        delays[at] = lengths[rule_of[at]]
        lengths[rule_of[at]] += 1

    rule_of, is_split = rule_of[:size], np.roll(is_last, 1)
    arrivals = _sums_above(forest, np.bincount(owner, lengths * is_split, n_nodes))
    n_stages = arrivals.max()
    stages = np.where(is_split[rule_of], arrivals[owner[rule_of]] + delays[:size], n_stages)
    order = np.argsort(stages, kind="stable")
    step_places = places[rules["feature"][rule_of]].astype(np.int64)
    bits = int(step_places.max(initial=0)).bit_length()
    addresses, ends = np.argsort(order) << bits | step_places, (size + np.arange(2 * n_nodes)) << bits
    entries = ends[:n_nodes].copy()
    entries[owner[is_split]] = addresses[:n_rules][is_split]
    address_type = np.int32 if ends[-1] <= _LAST_INT else np.int64
    return Steps(
        thresholds[order],
        np.concatenate([entries, ends, addresses])[targets[order]].astype(address_type),
        entries.astype(address_type),
        bits,
        np.searchsorted(stages[order], np.arange(n_stages), "right").tolist(),
        int(_sums_above(forest, np.bincount(owner, lengths, n_nodes)).max()),
    )


def _sums_above(forest: Forest, costs: np.ndarray) -> np.ndarray:
    """For each node, the sum of its ancestors' costs."""
    sums = np.zeros(len(forest), np.int64)
    for parents in forest.generations(ROOT):
        sums[forest.children(parents)] = forest.per_child(parents, sums[parents] + costs[parents])
    return sums
