"""Score a Spark DataFrame."""

from collections.abc import Iterator

import pandas as pd
from pyspark.ml.functions import array_to_vector, vector_to_array
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparktree.export.scored import Outputs, score
from sparktree.spark.columns import by_position
from sparktree.tree.columns import find_column
from sparktree.tree.fitted import FittedTree


def transform(table: DataFrame, tree: FittedTree, outputs: Outputs) -> DataFrame:
    names = outputs.names(tree, table.columns, ignore_case=True)
    used = {tree.features[i].column: tree.features[i].slot is not None for i in tree.used_features}
    inputs = [F.lit(0)]
    for name, is_vector in used.items():
        column = F.col(f"_{find_column(name, table.columns, 'feature')}")
        inputs.append(vector_to_array(column) if is_vector else column)
    label = {"number": "double"}.get(tree.label.kind, tree.label.kind)
    types = {"prediction": label, "leaf": "int", "reason": "string"}
    schema = ", ".join(f"{role} {types.get(role, 'array<double>')}" for role in names)

    def run(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for batch in batches:
            yield pd.DataFrame(
                score(tree, tree.encode(batch.iloc[:, 1:].set_axis(list(used), axis=1)), list(names))
            )

    row = F.struct(*(column.alias(f"_{i}") for i, column in enumerate(inputs)))
    scored = by_position(table).withColumn("scored", F.pandas_udf(run, schema)(row))
    added = [F.col(f"scored.{r}") if r in types else array_to_vector(F.col(f"scored.{r}")) for r in names]
    return scored.select(*scored.columns[:-1], *added).toDF(*table.columns, *names.values())
