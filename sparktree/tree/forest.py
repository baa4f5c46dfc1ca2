"""Trees as flat arrays: the form in which they are grown, shipped to tasks and routed.

A node points at its run of children and its run of rules, and nothing points back. So a subtree moves by
copying its top record, and whatever no root reaches is garbage that `extract` leaves behind.
"""

from dataclasses import dataclass

import numpy as np

STOP = -1  # fallback: a row that no rule places ends at the node
BLEND = -2  # fallback: a row with an unknown value goes to every child, by its share

NODE = np.dtype(
    [
        ("first_child", "i4"),
        ("n_children", "i4"),
        ("first_rule", "i4"),
        ("n_rules", "i4"),  # the split, then its surrogates in rank order
        ("fallback", "i4"),  # a branch, STOP or BLEND
        ("depth", "i4"),
        ("tree", "i4"),  # which of the trees that grow together
        ("held_out", "i4"),  # at a root, the fold that its tree does not see, or -1
        ("lacks_surrogates", "i2"),  # their search was put off until after pruning
        ("is_pruned", "i2"),  # C4.5 is done with the subtree
        ("leaf_errors", "f8"),  # of the subtree as C4.5 grew it
        ("estimate", "f8"),  # of its errors on new rows, once pruned
        ("share", "f8"),  # of a blended row, taken from the parent
        ("rows", "i8"),
        ("gain", "f8"),
        ("strength", "f8"),  # the cp at which pruning removes the split
        ("allowance", "f8"),  # how many splits the subtree could pay for at most
        ("low", "f8"),  # monotone constraints keep the node's value in [low, high]
        ("high", "f8"),
    ]
)
RULE = np.dtype(
    [
        ("feature", "i4"),
        ("flipped", "i4"),  # low values take the second branch
        ("first_level", "i4"),
        ("n_levels", "i4"),  # 0 for a threshold
        ("threshold", "f8"),
        ("agreement", "f8"),  # adjusted; 1 for the split itself
    ]
)
LEVEL = np.dtype([("code", "i4"), ("branch", "i4")])  # a rule's levels are sorted by code


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges [start, start + length), joined."""
    return np.repeat(starts - offsets(lengths), lengths) + np.arange(lengths.sum())


def offsets(lengths: np.ndarray) -> np.ndarray:
    """Where each run starts when runs of these lengths are joined."""
    return np.cumsum(lengths) - lengths


def _extended(array: np.ndarray, more: np.ndarray) -> np.ndarray:
    """`array` followed by `more`, as a view of a buffer that doubles when it is full."""
    size = len(array) + len(more)
    buffer = array.base if isinstance(array.base, np.ndarray) else array
    is_ours = buffer.flags.owndata and (buffer.dtype, buffer.shape[1:]) == (array.dtype, array.shape[1:])
    if not is_ours or len(buffer) < size:
        buffer = np.empty((2 * size, *array.shape[1:]), array.dtype)
        buffer[: len(array)] = array
    buffer[len(array) : size] = more
    return buffer[:size]


@dataclass
class Forest:
    nodes: np.ndarray
    totals: np.ndarray  # [node, :]: class weights then class row counts, or weight, mean and squared error
    rules: np.ndarray
    levels: np.ndarray

    @classmethod
    def empty(cls, n_totals: int) -> "Forest":
        return cls(np.zeros(0, NODE), np.zeros((0, n_totals)), np.zeros(0, RULE), np.zeros(0, LEVEL))

    def __len__(self) -> int:
        return len(self.nodes)

    def copy(self) -> "Forest":
        return Forest(self.nodes.copy(), self.totals.copy(), self.rules.copy(), self.levels.copy())

    def unblended(self) -> "Forest":
        """The same trees, in which a row stops where it would be divided."""
        nodes = self.nodes.copy()
        nodes["fallback"][nodes["fallback"] == BLEND] = STOP
        return Forest(nodes, self.totals, self.rules, self.levels)

    def add_leaves(self, count: int) -> np.ndarray:
        leaves = np.zeros(count, NODE)
        leaves["fallback"], leaves["share"], leaves["held_out"] = STOP, 1, -1
        leaves["allowance"], leaves["low"], leaves["high"] = np.inf, -np.inf, np.inf
        self.nodes = _extended(self.nodes, leaves)
        self.totals = _extended(self.totals, np.zeros((count, self.totals.shape[1])))
        return np.arange(len(self) - count, len(self))

    def add_children(self, parents: np.ndarray, counts: np.ndarray) -> np.ndarray:
        children = self.add_leaves(int(counts.sum()))
        nodes = self.nodes
        nodes["first_child"][parents] = len(self) - len(children) + offsets(counts)
        nodes["n_children"][parents] = counts
        nodes["depth"][children] = np.repeat(nodes["depth"][parents] + 1, counts)
        nodes["tree"][children] = np.repeat(nodes["tree"][parents], counts)
        return children

    def add_levels(self, levels: np.ndarray) -> int:
        self.levels = _extended(self.levels, levels)
        return len(self.levels) - len(levels)

    def set_rules(self, ids: np.ndarray, counts: np.ndarray, rules: np.ndarray) -> None:
        self.nodes["first_rule"][ids] = len(self.rules) + offsets(counts)
        self.nodes["n_rules"][ids] = counts
        self.rules = _extended(self.rules, rules)

    def roots(self) -> np.ndarray:
        return np.flatnonzero(self.nodes["depth"] == 0)

    def splits(self, ids: np.ndarray) -> np.ndarray:
        return self.rules.take(self.nodes["first_rule"][ids])

    def make_leaves(self, ids: np.ndarray) -> None:
        for field in ("n_children", "n_rules", "gain", "strength", "lacks_surrogates"):
            self.nodes[field][ids] = 0
        self.nodes["fallback"][ids] = STOP

    def inner(self, ids: np.ndarray) -> np.ndarray:
        return ids[self.nodes["n_children"][ids] > 0]

    def children(self, ids: np.ndarray) -> np.ndarray:
        return spans(self.nodes["first_child"][ids], self.nodes["n_children"][ids])

    def per_child(self, ids: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Each node's value, once for each of its children."""
        return np.repeat(values, self.nodes["n_children"][ids], axis=0)

    def sum_children(self, ids: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For inner nodes, the sums of `values`, which follow `children(ids)`."""
        return np.add.reduceat(values, offsets(self.nodes["n_children"][ids]))

    def generations(self, roots: np.ndarray) -> list[np.ndarray]:
        """The roots, their children, and so on."""
        generations = [roots]
        while len(below := self.children(generations[-1])):
            generations.append(below)
        return generations

    def below(self, roots: np.ndarray) -> np.ndarray:
        """The roots and all their descendants, breadth first."""
        return np.concatenate(self.generations(roots))

    def parents(self, ids: np.ndarray) -> np.ndarray:
        """For every node, its parent if that is among `ids`, else -1."""
        parents = np.full(len(self), -1)
        parents[self.children(ids)] = self.per_child(ids, ids)
        return parents

    def extract(self, roots: np.ndarray) -> "Forest":
        """A compact copy of these subtrees, numbered breadth first."""
        ids = self.below(roots)
        nodes = self.nodes.take(ids)
        rules = self.rules.take(spans(nodes["first_rule"], nodes["n_rules"]))
        levels = self.levels.take(spans(rules["first_level"], rules["n_levels"]))
        nodes["first_child"] = len(roots) + offsets(nodes["n_children"])
        nodes["first_rule"] = offsets(nodes["n_rules"])
        rules["first_level"] = offsets(rules["n_levels"])
        return Forest(nodes, self.totals.take(ids, axis=0), rules, levels)

    def graft(self, ids: np.ndarray, other: "Forest") -> None:
        """Replace these nodes by the first nodes of `other`, with all that hangs from them."""
        nodes, rules = other.nodes.copy(), other.rules.copy()
        nodes["first_child"] += len(self) - len(ids)
        nodes["first_rule"] += len(self.rules)
        rules["first_level"] += self.add_levels(other.levels)
        self.rules = _extended(self.rules, rules)
        self.nodes = _extended(self.nodes, nodes[len(ids) :])
        self.totals = _extended(self.totals, other.totals[len(ids) :])
        self.nodes[ids], self.totals[ids] = nodes[: len(ids)], other.totals[: len(ids)]
