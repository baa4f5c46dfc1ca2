"""Cost-complexity pruning (Breiman et al. 1984, section 3.3), and the table of nested subtrees."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from sparktree.compiled import helper, kernel
from sparktree.counts.visits import lineage
from sparktree.learn.objective import Objective
from sparktree.tree.fitted import TIE
from sparktree.tree.forest import Forest


@helper
def _meld(a: int, b: int, strengths: ndarray, links: ndarray) -> int:
    """Join two skew heaps with the lowest key on top; -1 is the empty heap."""
    top = last = -1
    while a >= 0 or b >= 0:
        if a < 0 or (b >= 0 and strengths[b] < strengths[a]):
            a, b = b, a
        if last < 0:
            top = a
        else:
            links[last, 0] = a
        if b < 0:
            break
        last, a = a, links[a, 1]
        links[last, 1] = links[last, 0]
    return top


@kernel
def _weakest_links(
    order: ndarray,
    parents: ndarray,
    savings: ndarray,
    splits: ndarray,
    strengths: ndarray,
    heaps: ndarray,
    links: ndarray,
) -> None:
    """For the inner nodes in `order`, the price per split at which each is pruned.

    A branch stands in groups of splits that fall together. Going up, a node takes in the strongest groups
    below it for as long as they raise its own saving per split: those fall only when it does.
    """
    for i in range(len(order) - 1, -1, -1):
        node = order[i]
        heap = heaps[node]
        while heap >= 0 and -strengths[heap] > savings[node] / splits[node]:
            savings[node] += savings[heap]
            splits[node] += splits[heap]
            heap = _meld(links[heap, 0], links[heap, 1], strengths, links)
        strengths[node] = -savings[node] / splits[node]  # negated, to have the strongest on top
        if parents[node] >= 0:
            heap = _meld(heap, node, strengths, links)
            heaps[parents[node]] = _meld(heaps[parents[node]], heap, strengths, links)
    for node in order:
        strengths[node] = -strengths[node]
        if parents[node] >= 0:
            strengths[node] = min(strengths[node], strengths[parents[node]])


def _savings(forest: Forest, inner: ndarray, objective: Objective, units: ndarray) -> ndarray:
    """The risk that each split removes, over its tree's unit. Rows that stop cost the same either way."""
    if not len(inner):
        return np.zeros(0)
    children = forest.children(inner)
    totals, before = forest.totals[children], forest.per_child(inner, objective.answers(forest, inner))
    saved = objective.risks(totals, before) - objective.risks(totals, objective.answers(forest, children))
    return forest.sum_children(inner, saved) / np.where(units > 0, units, 1)[forest.nodes["tree"][inner]]


def prune(forest: Forest, roots: ndarray, objective: Objective, units: ndarray, cp: float | None) -> None:
    """Set the strength of every split in these subtrees, and cut those no stronger than `cp`."""
    order, parents = lineage(forest, roots)
    inner, size = forest.inner(order), len(forest)
    savings, strengths = np.zeros(size), np.zeros(size)
    savings[inner] = _savings(forest, inner, objective, units)
    _weakest_links(
        inner, parents, savings, np.ones(size), strengths, np.full(size, -1), np.full((size, 2), -1)
    )
    forest.nodes["strength"][inner] = strengths[inner]
    if cp is not None:
        forest.make_leaves(inner[strengths[inner] <= cp + TIE])


class CpTable(NamedTuple):
    cp: ndarray  # descending
    nsplit: ndarray
    rel_error: ndarray

    @property
    def probes(self) -> ndarray:
        """A cp inside each row's range, at which the trees of the folds are pruned."""
        return np.r_[np.inf, np.sqrt(self.cp[:-1] * self.cp[1:])]


def cp_table(forest: Forest, root: int, objective: Objective, units: ndarray, cp: float) -> CpTable:
    """For a tree that `prune` has been through."""
    inner = forest.inner(lineage(forest, np.array([root]))[0])
    inner = inner[np.argsort(-forest.nodes["strength"][inner], kind="stable")]
    strengths = forest.nodes["strength"][inner].tolist()
    cps, sizes = [cp], [len(inner)]
    while size := sizes[-1]:
        cps.append(max(strengths[size - 1], 0.0))
        while size and strengths[size - 1] <= cps[-1] + TIE:
            size -= 1
        sizes.append(size)
    saved = np.r_[0, np.cumsum(_savings(forest, inner, objective, units))]
    errors = np.maximum(1 - saved, 0) if units[root] > 0 else 0 * saved
    return CpTable(np.array(cps[::-1], float), np.array(sizes[::-1]), errors[sizes[::-1]])
