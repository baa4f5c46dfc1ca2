"""A tree as one SELECT."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sparktree.errors import LimitError, ParameterError, SchemaError
from sparktree.export.formula import blend_formulas, class_suffixes
from sparktree.export.sql.dialects import DIALECTS, NAME_BREAK, Dialect
from sparktree.export.sql.expressions import VALUES, Expressions
from sparktree.tree.fitted import FittedTree

_BLEND = "tree_blend"  # the alias of the stage that holds C4.5's probabilities
_FEWEST_CHARACTERS = 20  # for each node


def tree_sql(
    tree: FittedTree,
    dialect: str,
    table: str | Sequence[str] = "data",
    *,
    probabilities: bool = False,
    leaf: bool = False,
    prefix: str = "",
    columns: Mapping[str, str] | None = None,
) -> str:
    """The table's columns, then `prediction`, `probability_CLASS` and `leaf`, each after `prefix`.

    `table` is a name with dots between its parts, or the parts. `columns` gives the table's own name for
    any column that had another in training.
    """
    engine = DIALECTS.get({"postgres": "postgresql"}.get(dialect.lower(), dialect.lower()))
    if engine is None:
        raise ParameterError(f"There is no SQL dialect {dialect!r}. Choose one of: {', '.join(DIALECTS)}.")
    if probabilities and not tree.classes:
        raise ParameterError("A regression tree has no class probabilities. Leave out probabilities=True.")
    tree = _renamed(tree, columns) if columns else tree
    _check_columns(tree, engine)
    _check_length(_FEWEST_CHARACTERS * len(tree.forest), engine)
    write = Expressions(tree, engine)
    stages = {VALUES: write.value_columns()} if tree.used_features else {}

    if tree.algorithm == "c45" and stages:
        stages[_BLEND] = {f"p{i}": write.total(terms) for i, terms in enumerate(blend_formulas(tree))}
        shares = [f"{_BLEND}.{engine.identifier(name)}" for name in stages[_BLEND]]
        labels = [float(each) if tree.label.kind == "number" else each for each in tree.classes]
        outputs = {"prediction": write.decide(shares, list(map(engine.constant, labels)))}
    else:
        results = [tree.predictions(tree.answers), *(tree.answers.T if probabilities else ())]
        prediction, *shares = [write.route(list(map(engine.constant, each.tolist()))) for each in results]
        outputs = {"prediction": prediction}
    if probabilities:
        outputs |= {
            f"probability_{name}": each for name, each in zip(class_suffixes(tree), shares, strict=True)
        }
    if leaf:
        outputs["leaf"] = write.route([str(node) for node in range(len(tree.forest))])

    outputs = {prefix + name: expression for name, expression in outputs.items()}
    _check_outputs(tree, list(outputs), prefix)
    text = engine.query(engine.path(table.split(".") if isinstance(table, str) else table), stages, outputs)
    _check_length(len(text), engine)
    return text.replace(NAME_BREAK, "\n")


def _renamed(tree: FittedTree, columns: Mapping[str, str]) -> FittedTree:
    if unknown := columns.keys() - {feature.column for feature in tree.features}:
        raise ParameterError(f"columns names {min(unknown)!r}, which is not a feature of this tree.")
    features = (replace(each, column=columns.get(each.column, each.column)) for each in tree.features)
    return replace(tree, features=tuple(features))


def _check_columns(tree: FittedTree, engine: Dialect) -> None:
    if max(len(tree.used_features), len(tree.classes)) > engine.most_columns:
        raise LimitError(
            f"This tree reads {len(tree.used_features)} features and has {len(tree.classes)} classes, but "
            f"{engine.name} allows {engine.most_columns} columns. Prune the tree, or use another dialect."
        )
    spellings = Counter(name.lower() for name in {feature.column for feature in tree.features})
    for feature in (tree.features[i] for i in tree.used_features):
        if not engine.holds_case_twins and spellings[feature.column.lower()] > 1:
            raise SchemaError(
                f"Column {feature.column!r} differs from another only by letter case, which {engine.name} "
                "ignores. Give one of them another name in the table, and pass columns={old name: new name}."
            )


def _check_outputs(tree: FittedTree, names: Sequence[str], prefix: str) -> None:
    if "${" in prefix or len(prefix.encode()) > 11:  # PostgreSQL cuts names at 63 bytes
        raise ParameterError(f"prefix can have 11 bytes, and no '${{', but is {prefix!r}.")
    taken = {column.lower() for column in (tree.label.column, *(each.column for each in tree.features))}
    for name in names:
        if name.lower() in taken:
            raise SchemaError(
                f"The table already has a column {name!r}, which the query would add. Give a prefix."
            )


def _check_length(n_characters: int, engine: Dialect) -> None:
    if n_characters > engine.most_characters:
        raise LimitError(
            f"The SQL for this tree would be over {engine.most_characters:,} characters, the limit for "
            f"{engine.name}. Prune the tree, ask for fewer columns, or score with transform."
        )
