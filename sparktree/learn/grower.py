"""The one way down a tree: large nodes level by level through passes, small ones where their rows fit."""

import logging
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from sparktree.counts.gains import NO_GAIN
from sparktree.counts.question import Picks
from sparktree.counts.tally import Tally
from sparktree.errors import LimitError
from sparktree.learn.checkpoint import Checkpoint
from sparktree.learn.source import CountedLevel, Source, Step
from sparktree.tree.forest import NODE, RULE, Forest, offsets, spans

log = logging.getLogger("sparktree")
MOST_TREE_BYTES = 1 << 30  # 10 million nodes with two classes, 66,000 with 1,000


@dataclass
class Grower:
    source: Source
    checkpoint: Checkpoint

    def descend(self, forest: Forest, nodes: ndarray, step: Step, purpose: str) -> None:
        """Take `step` at these nodes and at every child that it returns."""
        nodes, small = self.checkpoint.resume(forest, nodes)
        while len(nodes):
            is_small = forest.nodes["rows"][nodes] <= self.source.room.local_rows
            small, nodes = np.r_[small, nodes[is_small]], nodes[~is_small]
            if len(nodes):
                log.info("%s: depth %d, %s", purpose, forest.nodes["depth"][nodes[0]], _sizes(forest, nodes))
                batches = self.source.batches(forest, nodes)
                nodes = np.concatenate([step(CountedLevel(self.source, forest, batch)) for batch in batches])
                self.checkpoint.save(forest, nodes, small)
        if len(small):
            log.info("%s: finishing %s", purpose, _sizes(forest, small))
            self.source.finish(forest, small, step)
            self.checkpoint.save(forest, nodes, small[:0])


def _sizes(forest: Forest, nodes: ndarray) -> str:
    return f"{len(nodes):,} node{'s' * (len(nodes) > 1)} of {forest.nodes['rows'][nodes].sum():,} rows"


def plant(source: Source, n_totals: int, held_out: list[int]) -> Forest:
    """One root for each tree, with its totals. A tree leaves out the rows of its fold, if that is not -1."""
    forest = Forest.empty(n_totals)
    roots = forest.add_leaves(len(held_out))
    forest.nodes["tree"], forest.nodes["held_out"] = roots, held_out
    fill(forest, roots, source.count_ends(forest, roots, roots[:0]).at_nodes)
    return forest


def fill(forest: Forest, ids: ndarray, tally: Tally) -> None:
    forest.nodes["rows"][ids], forest.totals[ids] = tally.rows, tally.totals


def check_size(n_nodes: float, n_totals: int) -> None:
    most = MOST_TREE_BYTES // (NODE.itemsize + 8 * n_totals)
    if n_nodes > most:
        raise LimitError(
            f"The tree would grow past {most:,} nodes, more than the driver should hold. "
            "Raise minInstancesPerNode or lower maxDepth."
        )


def rules_of(forest: Forest, features: ndarray, picks: Picks, thresholds: ndarray) -> ndarray:
    """Rule records for these picks. Their levels are added to the forest."""
    records = picks.records
    rules = np.zeros(len(features), RULE)
    rules["feature"], rules["agreement"], rules["n_levels"] = features, 1, records["n_levels"]
    rules["flipped"], rules["threshold"] = records["flipped"], np.where(records["n_levels"], 0, thresholds)
    levels = picks.levels.take(spans(records["first_level"], records["n_levels"]))
    rules["first_level"] = forest.add_levels(levels) + offsets(records["n_levels"])
    return rules


def split(forest: Forest, parents: ndarray, rules: ndarray, n_children: ndarray) -> ndarray:
    check_size(len(forest) + n_children.sum(), forest.totals.shape[1])
    forest.set_rules(parents, np.ones(len(parents), np.int64), rules)
    return forest.add_children(parents, n_children)


def best_first(gains: ndarray, floors: ndarray, ties: ndarray, count: int) -> tuple[ndarray, ndarray]:
    """Up to `count` features of each slot that beat its floor, as (features, slots), slot by slot."""
    gains = np.where(gains > floors, gains, NO_GAIN)
    ranked = np.full((gains.shape[1], min(count, len(gains))), -1)
    for rank in range(ranked.shape[1]):
        best = gains.max(axis=0)
        found = np.flatnonzero(best > NO_GAIN)
        ranked[found, rank] = (gains >= best - ties).argmax(axis=0)[found]
        gains[ranked[found, rank], found] = NO_GAIN
    return ranked[ranked >= 0], np.nonzero(ranked >= 0)[0]


def midpoints(cuts: ndarray | dict[str, ndarray], slack: float = 0.0) -> ndarray:
    """Halfway between each cut's neighbours plus `slack` of their gap, or else the lower of them."""
    below, above = cuts["below"], cuts["above"]
    with np.errstate(all="ignore"):
        middle = (below + above) / 2
        if slack:
            middle = np.where(middle < above, middle, below) + slack * (above - below)
        return np.where((below <= middle) & (middle < above), middle, below) + 0.0
