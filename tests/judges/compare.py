"""Compare two trees, given as nested dicts, and show where they part."""

import numpy as np

EXACT = ("feature", "threshold", "branches")  # a leaf has none of these
EXACT_IF_WANTED = ("rows", "surrogates", "fallback")
CLOSE_IF_WANTED = ("weight", "counts", "raw_counts", "mean", "answer", "agreements")


def is_close(found, wanted, tolerance):
    return np.shape(found) == np.shape(wanted) and np.allclose(found, wanted, tolerance, tolerance)


def differing_keys(found, wanted, tolerance):
    exact = [*EXACT, *(key for key in EXACT_IF_WANTED if key in wanted)]
    if keys := [key for key in exact if found.get(key) != wanted.get(key)]:
        return keys
    return [
        key for key in CLOSE_IF_WANTED if key in wanted and not is_close(found[key], wanted[key], tolerance)
    ]


def show(node):
    known = (*EXACT, *EXACT_IF_WANTED, *CLOSE_IF_WANTED)
    return ", ".join(f"{key}={np.asarray(node[key], object).tolist()}" for key in known if key in node)


def condition(node, branch):
    if "branches" in node:
        return f"{node['feature']} in {node['branches'][branch]}"
    return f"{node['feature']} {'>' if branch else '<='} {node['threshold']}"


def assert_same_tree(found, wanted, tolerance=1e-9):
    """Fails at the shallowest node that differs."""
    queue = [("root", found, wanted)]
    for path, ours, theirs in queue:
        if keys := differing_keys(ours, theirs, tolerance):
            raise AssertionError(
                f"The trees differ in {', '.join(keys)} at {path}\n"
                f"  found:  {show(ours)}\n  wanted: {show(theirs)}"
            )
        pairs = zip(ours.get("children", []), theirs.get("children", []), strict=True)
        queue += [(f"{path} / {condition(theirs, i)}", *pair) for i, pair in enumerate(pairs)]


def assert_same_table(found, wanted, tolerance=1e-8):
    """`found` may have more columns."""
    is_same = set(wanted) <= set(found) and is_close(found[list(wanted)], wanted, tolerance)
    assert is_same, f"The tables differ.\nfound:\n{found.to_string()}\nwanted:\n{wanted.to_string()}"
