"""Small made-up trees, written out node by node so that tests of the formats need no fit."""

import json
from collections import deque

from sparktree import Tree


def number(name, **more):
    return {"column": name, "kind": "number", **more}


def category(name, levels):
    return {"column": name, "kind": "string", "levels": list(levels)}


def leaf(*counts, raw=None):
    return {"counts": list(counts), "raw_counts": list(raw or counts)}


def cut(feature, threshold, **more):
    return {"feature": feature, "threshold": threshold, **more}


def group(feature, *branches):
    return {"feature": feature, "branches": branches}


def split(rule, *children, surrogates=(), fallback="stop"):
    sums = {
        key: [sum(column) for column in zip(*(child[key] for child in children), strict=True)]
        for key in ("counts", "raw_counts")
    }
    if fallback == "blend":
        children = [child | {"share": sum(child["counts"]) / sum(sums["counts"])} for child in children]
    return sums | {"rules": [rule, *surrogates], "below": children, "fallback": fallback, "gain": 0.1}


def build(features, root, classes=("no", "yes"), algorithm="cart", label="churned", **more):
    nodes, waiting = [], deque([root])
    while waiting:
        node = dict(waiting.popleft())
        node["rows"] = round(sum(node["raw_counts"]))
        node["answer"] = [count / sum(node["counts"]) for count in node["counts"]]
        if below := node.pop("below", None):
            first = len(nodes) + len(waiting) + 1
            node["children"] = [first, first + len(below)]
            waiting.extend(below)
        nodes.append(node)
    document = {
        "format": "sparktree",
        "version": 1,
        "algorithm": algorithm,
        "label": {"column": label, "kind": "string", "classes": list(classes)},
        "features": features,
        "summary": {"rows_read": nodes[0]["rows"], "left_out": {}, "notes": []},
        "losses": None,
        "thresholds": None,
        "cp": None,
        "cp_table": {},
        "nodes": nodes,
    }
    return Tree.from_json(json.dumps(document | more))


def stump(threshold, feature=None, **more):
    return build([feature or number("x")], split(cut(0, threshold), leaf(3, 1), leaf(1, 3)), **more)


def churn():
    """CART with two surrogates, a majority child, and a node where unplaced rows stop."""
    features = [
        number("age", whole=True),
        category("plan", ["basic", "free", "pro", "team"]),
        number("spend"),
    ]
    young = split(group(1, [0, 1], [2]), leaf(5, 25), leaf(9, 1))
    older = split(cut(0, 45.5), leaf(15, 5), leaf(40, 0), fallback=1)
    stand_ins = [cut(2, 9.5, flipped=True, agreement=0.5), group(1, [1], [2]) | {"agreement": 0.2}]
    return build(features, split(cut(0, 30.5), young, older, surrogates=stand_ins, fallback=1))


def weather():
    """C4.5 with two levels that no training row took."""
    features = [category("outlook", ["fog", "overcast", "rain", "snow", "sunny"]), number("humidity")]
    sunny = split(cut(1, 75), leaf(0, 2), leaf(3, 0), fallback="blend")
    root = split(group(0, [1], [2], [4]), leaf(0, 4), leaf(1, 0), sunny, fallback="blend")
    return build(features, root, algorithm="c45", label="play")


def learned():
    """CART with missing="learn": missing against present, then a cut that takes the missing values left."""
    present = split(cut(1, 2.5), leaf(8, 0), leaf(2, 6), fallback=0)
    return build([number("x"), number("z")], split(cut(0, "Infinity"), present, leaf(0, 4), fallback=1))


def chain(depth):
    node = leaf(1, 0)
    for i in reversed(range(depth)):
        node = split(cut(0, i + 0.5), leaf(i % 2, 1 - i % 2), node)
    return build([number("x")], node)


# Users' text, and how it reads in every format meant for people.
AWKWARD = {
    "it's": "it's",
    'say "hi"': r'"say \"hi\""',
    "back\\N\\": r'"back\\N\\"',
    "a, b": '"a, b"',
    "</script><b>": '"</script><b>"',
    "<!-- &amp; ]]>": '"<!-- &amp; ]]>"',
    "two\r\nlines": r'"two\r\nlines"',
    "two\\r\\nlines": r'"two\\r\\nlines"',
    "\x1b[2J\x00\u202e": r'"\x1b[2J\x00\u202e"',
    "${x} $data": '"${x} $data"',
    "": '""',
    " pad": '" pad"',
    "NULL": '"NULL"',
    "missing": '"missing"',
    "就寝時間": "就寝時間",
}


def awkward(text):
    """The text is a column's name, a category, the label's name and a class."""
    root = split(group(0, [0], [1]), leaf(3, 1), leaf(1, 9))
    return build([category(text, [text, "\uff5a"])], root, classes=[text, "\uff5a"], label=text)
