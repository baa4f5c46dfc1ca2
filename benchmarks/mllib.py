"""MLlib's tree with the indexing and assembling that it needs. As a job: mllib.py DATA MODEL_FOLDER."""

import sys

from pyspark.ml import PipelineModel
from pyspark.ml.classification import DecisionTreeClassifier
from pyspark.ml.feature import SQLTransformer, StringIndexer, VectorAssembler
from pyspark.ml.regression import DecisionTreeRegressor
from pyspark.sql import DataFrame, SparkSession


def fit(table: DataFrame, depth: int = 10, is_regression: bool = False) -> PipelineModel:
    strings = [name for name, kind in table.dtypes if kind == "string"]
    inputs = [name for name in table.columns if name not in ("y", *strings)]
    stages, bins = [], 32
    if strings:  # only the table with strings has nulls
        filled = ", ".join(f"coalesce({name}, -999) AS {name}_filled" for name in inputs)
        indexed = [f"{name}_index" for name in strings]
        indexer = StringIndexer(inputCols=strings, outputCols=indexed, handleInvalid="keep").fit(table)
        stages += [SQLTransformer(statement=f"SELECT *, {filled} FROM __THIS__"), indexer]
        inputs = [f"{name}_filled" for name in inputs] + indexed
        bins = max(bins, *(len(labels) + 1 for labels in indexer.labelsArray))
    if inputs != ["features"]:
        stages.append(VectorAssembler(inputCols=inputs, outputCol="features"))
    kind = DecisionTreeRegressor if is_regression else DecisionTreeClassifier
    tree = kind(labelCol="y", maxDepth=depth, maxBins=bins)
    if tree.hasParam("pruneTree"):
        tree.set(tree.getParam("pruneTree"), False)
    return PipelineModel([*stages, tree.fit(PipelineModel(stages).transform(table))])


if __name__ == "__main__":
    fit(SparkSession.builder.getOrCreate().read.parquet(sys.argv[1])).write().overwrite().save(sys.argv[2])
