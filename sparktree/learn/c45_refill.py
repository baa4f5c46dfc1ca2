"""Try raising: send all of a node's rows down the subtree of its largest child."""

import numpy as np
from numpy import ndarray

from sparktree.counts.tally import Ends, Tally
from sparktree.learn.c45_nodes import with_unknowns
from sparktree.learn.grower import fill
from sparktree.learn.source import Source
from sparktree.tree.forest import BLEND, LEVEL, STOP, Forest, spans

_SPLIT_FIELDS = ["first_child", "n_children", "first_rule", "n_rules"]


class Refill:
    """`trial` is the forest in which each of `tops` has taken the split of its child in `raised`.

    A share is known only when all the rows of its node are. So rows with an unknown value wait at the first
    node that would divide them, and each pass lets them one such node further.
    """

    def __init__(self, source: Source, forest: Forest, tops: ndarray, raised: ndarray) -> None:
        self.forest, self.tops = forest, tops
        self.trial = trial = Forest(forest.nodes.copy(), forest.totals.copy(), forest.rules, forest.levels)
        for name in _SPLIT_FIELDS:
            trial.nodes[name][tops] = trial.nodes[name][raised]
        self.generations = trial.generations(tops)
        ids = np.concatenate(self.generations)
        self.inner, self.leaves = trial.inner(ids), ids[trial.nodes["n_children"][ids] == 0]
        trial.nodes["fallback"][self.inner] = STOP
        self.unknown = Tally.empty(len(trial), trial.totals.shape[1])
        while not self._settle(source.count_refill(forest, trial, self.leaves, self.inner)):
            pass

    def _settle(self, ends: Ends) -> bool:
        """Fill the subtrees from one pass. False if some rows are still waiting above an inner node."""
        trial, ids = self.trial, np.r_[self.leaves, self.inner]
        nodes, arrived = trial.nodes, Tally.empty(len(trial), trial.totals.shape[1])
        arrived.rows[ids], arrived.totals[ids] = ends.at_nodes.rows, ends.at_nodes.totals
        waiting = self.inner[nodes["fallback"][self.inner] == STOP]
        self.unknown.rows[waiting], self.unknown.totals[waiting] = (
            arrived.rows[waiting],
            arrived.totals[waiting],
        )
        self.stray_parents, self.stray_codes = ids[ends.strays.slots], ends.strays.codes
        strays = ends.strays.tally
        np.add.at(arrived.rows, self.stray_parents, strays.rows)
        np.add.at(arrived.totals, self.stray_parents, strays.totals)

        # Going up, `arrived` comes to hold all that reached each node, with a divided row counted once.
        for generation in self.generations[-2::-1]:
            parents = trial.inner(generation)
            children = trial.children(parents)
            passed = (nodes["fallback"][parents] == BLEND) * self.unknown.rows[parents]
            copies = trial.sum_children(parents, (nodes["share"][children] > 0).astype(np.int64))
            arrived.rows[parents] += trial.sum_children(parents, arrived.rows[children]) - passed * (
                copies - 1
            )
            arrived.totals[parents] += trial.sum_children(parents, arrived.totals[children])
            lost = (nodes["fallback"][parents] == BLEND) * (
                1 - trial.sum_children(parents, nodes["share"][children])
            )
            arrived.totals[parents] += lost[:, None] * self.unknown.totals[parents]

        children, owners = trial.children(self.inner), trial.per_child(self.inner, self.inner)
        given = (nodes["fallback"][owners] == BLEND) * nodes["share"][children]
        known = Tally(
            np.r_[arrived.rows[children] - (given > 0) * self.unknown.rows[owners], strays.rows],
            np.r_[
                np.maximum(arrived.totals[children] - given[:, None] * self.unknown.totals[owners], 0),
                strays.totals,
            ],
        )
        filled, shares, gains = with_unknowns(known, np.r_[owners, self.stray_parents], self.unknown)
        fill(trial, children, filled.take(slice(len(children))))
        self.strays, self.stray_shares = filled.take(slice(len(children), None)), shares[len(children) :]
        nodes["gain"][self.inner] = gains[self.inner]

        is_short = np.zeros(len(trial), bool)  # of rows that wait above it
        holds_back = (nodes["fallback"] == STOP) & (self.unknown.rows > 0)
        for generation in self.generations[:-1]:
            is_short[trial.children(generation)] = trial.per_child(
                generation, (is_short | holds_back)[generation]
            )
        is_new = (nodes["fallback"][owners] == STOP) & ~is_short[owners]
        nodes["share"][children[is_new]] = shares[: len(children)][is_new]
        nodes["fallback"][owners[is_new]] = BLEND
        return not is_short[self.inner].any()

    def accept(self, tops: ndarray) -> ndarray:
        """Make these trials real. Returns their nodes."""
        forest, ids = self.forest, self.trial.below(tops)
        forest.nodes[ids], forest.totals[ids] = self.trial.nodes[ids], self.trial.totals[ids]
        forest.nodes["is_pruned"][ids] = 0
        for parent in ids[np.isin(ids, self.stray_parents)][::-1]:  # deepest first, as children move
            self._add_branches(parent, np.flatnonzero(self.stray_parents == parent))
        return forest.below(tops)

    def _add_branches(self, parent: int, strays: ndarray) -> None:
        """Children lie side by side, so the old ones are copied next to the new."""
        forest, one = self.forest, np.array([parent])
        old, rule = forest.children(one), forest.splits(one)
        codes = np.r_[
            forest.levels["code"][spans(rule["first_level"], rule["n_levels"])], self.stray_codes[strays]
        ]
        places = forest.add_children(one, np.array([len(codes)]))[np.argsort(np.argsort(codes))]
        forest.nodes[places[: len(old)]], forest.totals[places[: len(old)]] = (
            forest.nodes[old],
            forest.totals[old],
        )
        fill(forest, places[len(old) :], self.strays.take(strays))
        forest.nodes["share"][places[len(old) :]] = self.stray_shares[strays]
        levels = np.zeros(len(codes), LEVEL)
        levels["code"], levels["branch"] = np.sort(codes), np.arange(len(codes))
        rule["first_level"], rule["n_levels"] = forest.add_levels(levels), len(codes)
        forest.set_rules(one, np.ones(1, np.int64), rule)
