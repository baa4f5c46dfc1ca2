"""Everything that a fit is told. Each field is the public parameter of the same name in camel case."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from sparktree.tree.schema import Level


@dataclass(frozen=True)
class Settings:
    algorithm: Literal["cart", "c45"]
    is_regression: bool = False

    label_col: str = "label"
    weight_col: str | None = None
    input_cols: Sequence[str] | None = None
    categorical_cols: Sequence[str] = ()
    output_cols: Sequence[str] = ()  # what the model will write; never features by default

    max_depth: int | None = None
    min_instances_per_node: float = 7  # below 1: a share of the rows
    class_weight: Literal["balanced"] | Mapping[Level, float] | None = None
    seed: int = 0
    describe_splits: bool = False

    max_memory_in_mb: int = 640
    max_local_rows: int | None = None
    staging_dir: str | None = None
    checkpoint_dir: str | None = None

    pruning: Literal["impurity", "error", "none"] = "impurity"

    criterion: Literal["gain_ratio", "information_gain"] = "gain_ratio"
    confidence_factor: float = 0.25
    subtree_raising: bool = True

    impurity: Literal["gini", "entropy", "variance"] = "gini"
    min_instances_per_split: int = 20
    cp: float | Literal["auto"] = "auto"
    max_surrogates: int = 5
    missing: Literal["surrogate", "learn"] = "surrogate"
    priors: Mapping[Level, float] | None = None
    loss_matrix: Mapping[Level, Mapping[Level, float]] | None = None
    fold_col: str | None = None
    validation_indicator_col: str | None = None
    max_leaves: int | None = None
    monotone_constraints: Mapping[str, int] | None = None  # feature name: 1, -1 or 0
