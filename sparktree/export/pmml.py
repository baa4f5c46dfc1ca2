"""A tree as a PMML 4.4 TreeModel."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from xml.sax.saxutils import quoteattr

from sparktree import __version__
from sparktree.errors import LimitError
from sparktree.export.formula import Gate, Term, blend_formulas, class_suffixes
from sparktree.tree.fitted import WEIGHT_TIE, FittedTree
from sparktree.tree.nodes import STOP, Cut, Node, Rule
from sparktree.tree.schema import Feature, Level

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_PLAIN_TEXT = re.compile(r"[\w.-]+( [\w.-]+)*")
_NUMBER = {"optype": "continuous", "dataType": "double"}
_UNITS = {"date": "days since 1970", "timestamp": "microseconds since 1970, UTC"}
_UNITS["timestamp_ntz"] = "microseconds since 1970, by the wall clock"


def _spell(value: Level) -> str:
    if isinstance(value, str):
        if _NOT_XML.search(value):
            raise LimitError(f"XML cannot hold the control character in {value!r}. Clean the data and refit.")
        return value
    return str(value).lower().replace("inf", "Infinity")


def _tag(name: str, /, *content: str, **attributes: Level | None) -> str:
    """An element. Its content is markup already."""
    spelled = "".join(
        f" {key}={quoteattr(_spell(value))}" for key, value in attributes.items() if value is not None
    )
    return f"<{name}{spelled}>{''.join(content)}</{name}>" if content else f"<{name}{spelled}/>"


def _block(name: str, lines: Iterable[str], /, **attributes: Level | None) -> str:
    return _tag(name, "\n", *(line + "\n" for line in lines), **attributes)


def _constant(value: float) -> str:
    return _tag("Constant", _spell(value), dataType="double")


def _field(name: str) -> str:
    return _tag("FieldRef", field=name)


def _apply(function: str, *arguments: str) -> str:
    is_needless = len(arguments) == 1 and function in ("and", "sum", "product", "max", "min")
    return arguments[0] if is_needless else _tag("Apply", *arguments, function=function)


def _compound(operator: str, *parts: str) -> str:
    return parts[0] if len(parts) == 1 else _tag("CompoundPredicate", *parts, booleanOperator=operator)


def _data_field(name: str, kind: str, levels: Sequence[Level] | None, data_type: str) -> str:
    values = [_tag("Value", value=level) for level in levels or ()]
    if levels and kind == "number" and len(set(map(float, levels))) < len(levels):
        raise LimitError(f"Column {name!r} has codes too long for a double. Make them strings and refit.")
    return _tag(
        "DataField",
        *values,
        name=name,
        displayName=f"{name} ({_UNITS[kind]})" if kind in _UNITS else None,
        optype="categorical" if levels else "continuous",
        dataType=data_type,
    )


def _input_type(feature: Feature) -> str:
    """Booleans go as text, because an evaluator may read a missing boolean as false."""
    return "string" if feature.kind in ("string", "boolean") else "double"


def _membership(feature: Feature, codes: Iterable[int], is_in: bool = True) -> str:
    levels = [_spell((feature.levels or ())[code]) for code in codes]
    if not levels:
        return _tag(str(not is_in))
    if feature.kind == "number":
        array = _tag("Array", " ".join(levels), n=len(levels), type="real")
    elif len(levels) > 1 and all(_PLAIN_TEXT.fullmatch(level) for level in levels):
        array = _tag("Array", " ".join(f'"{level}"' for level in levels), n=len(levels), type="string")
    else:  # evaluators disagree on escapes within an array, but not within an attribute
        operator, joint = ("equal", "or") if is_in else ("notEqual", "and")
        tests = [
            _tag("SimplePredicate", field=feature.name, operator=operator, value=each) for each in levels
        ]
        return _compound(joint, *tests)
    return _tag(
        "SimpleSetPredicate", array, field=feature.name, booleanOperator="isIn" if is_in else "isNotIn"
    )


class _Model:
    def __init__(self, tree: FittedTree) -> None:
        self.tree, self.is_c45 = tree, tree.algorithm == "c45"
        self.taken = {tree.label.column, *(feature.name for feature in tree.features)}
        self.label_type = "double" if tree.label.kind == "number" else tree.label.kind
        self.derived: list[str] = []

    def _new_name(self, name: str) -> str:
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name

    def _derive(self, name: str, expression: str, types: dict[str, str] = _NUMBER) -> str:
        name = self._new_name(name)
        self.derived.append(_tag("DerivedField", expression, name=name, **types))
        return name

    @cached_property
    def _unknown(self) -> str:
        never = _apply("if", _apply("lessThan", _constant(1), _constant(0)), _constant(0))  # with no "else"
        return _tag("SimplePredicate", field=self._derive("never_known", never), operator="equal", value=0)

    def _test(self, rule: Rule, branch: int) -> str:
        feature = self.tree.features[rule.feature]
        if isinstance(rule, Cut):
            operator = "lessOrEqual" if branch == rule.flipped else "greaterThan"
            return _tag("SimplePredicate", field=feature.name, operator=operator, value=rule.threshold)
        test = _membership(feature, rule.branches[branch])
        if self.is_c45 or sum(map(len, rule.branches)) == len(feature.levels or ()):
            return test
        # CART takes a level with no branch for missing, so the test must be unknown, not false.
        not_other = _membership(feature, rule.branches[1 - branch], is_in=False)
        return _compound("or", test, _compound("and", not_other, self._unknown))

    def _predicate(self, node: Node) -> str:
        if node.parent is None:
            return _tag("True")
        parent = self.tree.nodes[node.parent]
        rules = [rule for rule in (parent.split, *parent.surrogates) if rule]
        tests = [self._test(rule, node.id - parent.children.start) for rule in rules]
        return _compound("surrogate", *tests, *[_tag("False")] * (parent.fallback == STOP))

    def nodes(self) -> Iterator[str]:
        tree = self.tree
        scores = (
            tree.answers[:, 0].tolist()
            if not tree.classes
            else [tree.classes[i] for i in tree.decide(tree.answers)]
        )
        waiting: list[int | None] = [0]  # None closes a node
        while waiting:
            if (at := waiting.pop()) is None:
                yield "</Node>"
                continue
            node = tree.nodes[at]
            default = node.children[max(node.fallback, 0)] if node.children and not self.is_c45 else None
            shares = [
                _tag("ScoreDistribution", value=each, recordCount=count, confidence=share, probability=share)
                for each, count, share in zip(tree.classes, node.counts, node.answer, strict=False)
            ]
            attributes = {"id": at, "score": scores[at], "recordCount": node.weight, "defaultChild": default}
            yield _tag("Node", self._predicate(node), *shares, **attributes).removesuffix("</Node>")
            waiting += [None, *reversed(node.children)]

    def outputs(self) -> Iterator[str]:
        tree, suffixes = self.tree, class_suffixes(self.tree)
        names = [self._new_name(f"probability_{suffix}") for suffix in suffixes]
        prediction, leaf = self._new_name("prediction"), self._new_name("leaf")
        label = {"optype": "categorical" if names else "continuous", "dataType": self.label_type}
        if self.is_c45 and tree.used_features:
            # Few evaluators carry weightedConfidence through a whole tree, so the blend is also spelled out.
            blends = [
                _field(self._derive(f"blend_{suffix}", self._total(terms)))
                for suffix, terms in zip(suffixes, blend_formulas(tree), strict=True)
            ]
            for name, blend in zip(names, blends, strict=True):
                yield _tag("OutputField", blend, name=name, feature="transformedValue", **_NUMBER)
            chosen = _field(self._derive("blend_class", self._decide(blends), label))
            yield _tag("OutputField", chosen, name=prediction, feature="transformedValue", **label)
        else:
            for name, each in zip(names, tree.classes, strict=True):
                yield _tag("OutputField", name=name, feature="probability", value=each, **_NUMBER)
            yield _tag("OutputField", name=prediction, feature="predictedValue", **label)
        yield _tag("OutputField", name=leaf, optype="categorical", dataType="string", feature="entityId")

    def _total(self, terms: Sequence[Term]) -> str:
        return _apply("sum", *map(self._term, terms)) if terms else _constant(0.0)

    def _term(self, term: Term) -> str:
        value = self._total(term.value) if isinstance(term.value, list) else _constant(term.value)
        return _apply("product", *(self._passing(i, gate) for i, gate in term.gates.items()), value) + "\n"

    def _passing(self, i: int, gate: Gate) -> str:
        feature = self.tree.features[i]
        field = _field(feature.name)
        if gate.codes is None:
            bounds = {"greaterThan": gate.above, "lessOrEqual": gate.at_most}
            tests = [
                _apply(name, field, _constant(bound)) for name, bound in bounds.items() if bound is not None
            ]
            known = _apply("if", _apply("and", *tests), _constant(1), _constant(0))
        else:
            levels = [(feature.levels or ())[code] for code in sorted(gate.codes)]
            matches = [_tag("NormDiscrete", field=feature.name, value=level) for level in levels]
            known = _apply("sum", *matches or [_constant(0)])
        return _apply("if", _apply("isMissing", field), _constant(gate.share), known)

    def _decide(self, probabilities: Sequence[str]) -> str:
        """`FittedTree.decide` for C4.5."""
        scores, thresholds = list(probabilities), self.tree.thresholds
        for place, threshold in enumerate(thresholds or ()):
            is_possible = _apply("greaterThan", scores[place], _constant(0))
            certain = _apply("if", is_possible, _constant(float("inf")), _constant(0))
            scores[place] = _apply("/", scores[place], _constant(threshold)) if threshold else certain
        lowest = _apply("-", _apply("max", *scores), _constant(0 if thresholds else WEIGHT_TIE))
        bar = _field(self._derive("blend_bar", lowest))
        places = [
            _apply("if", _apply("greaterOrEqual", score, bar), _constant(place), _constant(len(scores)))
            for place, score in enumerate(scores)
        ]
        bins = [
            _tag(
                "DiscretizeBin",
                _tag("Interval", closure="closedOpen", leftMargin=i, rightMargin=i + 1),
                binValue=each,
            )
            for i, each in enumerate(self.tree.classes)
        ]
        first = self._derive("blend_place", _apply("min", *places))
        return _tag("Discretize", *bins, field=first, dataType=self.label_type)


def tree_pmml(tree: FittedTree) -> str:
    model, label = _Model(tree), tree.label
    features = [tree.features[i] for i in tree.used_features]
    fields = [_data_field(each.name, each.kind, each.levels, _input_type(each)) for each in features]
    fields.append(_data_field(label.column, label.kind, label.classes, model.label_type))
    roles = [
        _tag("MiningField", name=each.name, invalidValueTreatment="asMissing" if each.is_nominal else None)
        for each in features
    ]
    roles.append(_tag("MiningField", name=label.column, usageType="target"))
    parts, nodes = [_block("MiningSchema", roles), _block("Output", model.outputs())], list(model.nodes())
    if model.derived:
        parts.append(_block("LocalTransformations", model.derived))
    body = [
        _tag("Header", _tag("Application", name="sparktree", version=__version__)),
        _block("DataDictionary", fields, numberOfFields=len(fields)),
        _block(
            "TreeModel",
            [*parts, *nodes],
            functionName="classification" if label.classes else "regression",
            algorithmName="C4.5" if model.is_c45 else "CART",
            missingValueStrategy="weightedConfidence" if model.is_c45 else "defaultChild",
            noTrueChildStrategy="returnLastPrediction",
            splitCharacteristic="multiSplit" if model.is_c45 else "binarySplit",
        ),
    ]
    document = _block("PMML", body, xmlns="http://www.dmg.org/PMML-4_4", version="4.4")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{document}\n'
