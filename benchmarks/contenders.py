"""Everything that is timed: each takes a table, reads it, and returns a run."""

import os
import re
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyspark.ml import PipelineModel
from pyspark.ml.functions import vector_to_array
from pyspark.sql import DataFrame, SparkSession

import sparktree
from benchmarks import mllib
from benchmarks.measuring import PROJECT, Run, measured, quality, run_process
from benchmarks.tables import Table

MASTER, HEAP = "local[2]", "6g"
WEKA_JAR = os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar")
Fit = Callable[[Any, Table], Any]  # from a DataFrame of the table to a model


@dataclass(frozen=True, eq=False)
class Contender:
    name: str
    run: Callable[[Table], Run]
    is_ours: bool = False
    warms_up: bool = True
    shrink: int = 1  # it runs on a table this many times smaller than the case's


@cache
def session(master: str = MASTER, heap: str = HEAP) -> SparkSession:
    builder = SparkSession.builder.master(master).config("spark.driver.memory", heap)
    builder = builder.config("spark.ui.enabled", False).config("spark.ui.showConsoleProgress", False)
    spark = builder.getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    return spark


def unpruned(depth: int = 10, **more: Any) -> dict[str, Any]:
    """Our parameters for the tree that the peers grow."""
    limits = {"maxDepth": depth, "minInstancesPerNode": 1, "minInstancesPerSplit": 2}
    return limits | {"pruning": "none", "maxSurrogates": 0} | more


def cart(**params: Any) -> Fit:
    def fit(frame: Any, table: Table) -> Any:
        kind = sparktree.CARTRegressor if table.is_regression else sparktree.CARTClassifier
        return kind(labelCol="y", **params).fit(frame)

    return fit


def c45(**params: Any) -> Fit:
    return lambda frame, _: sparktree.C45Classifier(labelCol="y", **params).fit(frame)


def mllib_tree(depth: int = 10) -> Fit:
    return lambda frame, table: mllib.fit(frame, depth, table.is_regression)


def not_a_plain_scan(fit: Fit) -> Fit:
    """A computed column makes the rows come through the JVM, as they do from most sources."""
    return lambda frame, table: fit(frame.withColumn("y", frame["y"] + 0.0), table)


def default_and_chosen_cp() -> tuple[Fit, Fit]:
    """The second fits at the cp that the first last chose."""
    chosen = {}

    def default(frame: DataFrame, table: Table) -> Any:
        model = cart()(frame, table)
        chosen[table] = model.tree.cp
        return model

    return default, lambda frame, table: cart(cp=chosen[table])(frame, table)


def _judge_on_spark(model: Any, table: Table) -> dict[str, float]:
    scored = model.transform(session().read.parquet(table.held_out.folder()))
    answer = scored["prediction"] if table.is_regression else vector_to_array(scored["probability"])
    labels, answers = zip(*scored.select("y", answer).collect(), strict=True)
    return quality(np.array(labels), np.array(answers))


def on_spark(name: str, fit: Fit, is_ours: bool = False) -> Contender:
    def run(table: Table) -> Run:
        spark, folder = session(), table.folder()
        with measured() as run:
            model = fit(spark.read.parquet(folder), table)
        run.judge = lambda: _judge_on_spark(model, table)
        return run

    return Contender(name, run, is_ours)


def _judge_on_pandas(predict: Callable[[pd.DataFrame], np.ndarray], table: Table) -> dict[str, float]:
    held_out = pd.read_parquet(table.held_out.folder())
    labels, answers = held_out.pop("y").to_numpy(), predict(held_out)
    return quality(labels, np.c_[1 - answers, answers] if answers.ndim == 1 else answers)


def on_pandas(name: str, fit: Fit, is_ours: bool = False) -> Contender:
    """A peer's `fit` returns the function that gives its probabilities."""

    def run(table: Table) -> Run:
        folder = table.folder()
        with measured(["driver"]) as run:
            model = fit(pd.read_parquet(folder), table)
        run.judge = lambda: _judge_on_pandas(model.tree.predict_proba if is_ours else model, table)
        return run

    return Contender(name, run, is_ours)


def scikit_learn(frame: pd.DataFrame, _: Table) -> Callable:
    from sklearn.tree import DecisionTreeClassifier

    labels = frame.pop("y")
    return DecisionTreeClassifier(max_depth=10).fit(frame, labels).predict_proba


def ydf_cart(frame: pd.DataFrame, _: Table) -> Callable:
    import ydf

    learner = ydf.CartLearner(label="y", max_depth=11, min_examples=1, validation_ratio=0.0)  # depth in nodes
    return learner.train(frame.astype({"y": int}), verbose=0).predict


def lightgbm_tree(frame: pd.DataFrame, _: Table) -> Callable:
    from lightgbm import LGBMClassifier

    labels, limits = frame.pop("y"), {"max_depth": 10, "num_leaves": 1024, "min_child_samples": 1}
    return (
        LGBMClassifier(n_estimators=1, learning_rate=1, verbose=-1, **limits).fit(frame, labels).predict_proba
    )


def xgboost_tree(frame: pd.DataFrame, _: Table) -> Callable:
    from xgboost import XGBClassifier

    labels, limits = frame.pop("y"), {"max_depth": 10, "min_child_weight": 0}
    return XGBClassifier(n_estimators=1, learning_rate=1, **limits).fit(frame, labels).predict_proba


def _write_arff(table: Table, path: Path) -> Path:
    frame = pd.read_parquet(table.folder()).astype({"y": int})
    header = "".join(f"@attribute {name} {'{0,1}' if name == 'y' else 'numeric'}\n" for name in frame)
    path.write_text(f"@relation table\n{header}@data\n")
    frame.to_csv(path, mode="a", header=False, index=False)
    return path


def j48(table: Table) -> Run:
    """The time is Weka's own for building the tree, so it leaves out reading."""
    with tempfile.TemporaryDirectory() as folder:
        train, test = (
            _write_arff(table, Path(folder, "a.arff")),
            _write_arff(table.held_out, Path(folder, "b.arff")),
        )
        java = ["java", f"-Xmx{HEAP}", "-Duser.language=en", "-cp", WEKA_JAR]
        run, output = run_process([*java, "weka.classifiers.trees.J48", "-t", train, "-T", test])
    run.seconds = float(re.findall(r"Time taken to build model: ([\d.]+)", output)[0])
    percent = float(re.findall(r"Correctly Classified Instances +\d+ +([\d.]+)", output)[-1])
    run.judge = lambda: {"accuracy": percent / 100}
    return run


def job(is_ours: bool) -> Contender:
    def run(table: Table) -> Run:
        with tempfile.TemporaryDirectory() as scratch:
            folder, command = (
                f"{scratch}/model",
                ["spark-submit", "--master", MASTER, "--driver-memory", HEAP],
            )
            command += ["--conf", "spark.ui.enabled=false"]
            if is_ours:
                command += [PROJECT / "jobs/train.py", table.folder(), "--label", "y", "--model", folder]
                command += [f"--param={name}={value}" for name, value in unpruned().items()]
            else:
                command += [mllib.__file__, table.folder(), folder]
            run, _ = run_process(command, PYSPARK_PYTHON=sys.executable)
            session()
            model = (sparktree.CARTClassificationModel if is_ours else PipelineModel).load(folder)
            judged = _judge_on_spark(model, table)
        run.judge = lambda: judged
        return run

    return Contender("sparktree" if is_ours else "MLlib", run, is_ours, warms_up=False)


def scan(is_summed: bool) -> Contender:
    """What Spark takes to read the table with no model, which no scoring can beat."""

    def run(table: Table) -> Run:
        with measured() as run:
            rows = session().read.parquet(table.folder())
            rows = rows.selectExpr(" + ".join(rows.drop("y").columns)) if is_summed else rows
            rows.write.format("noop").mode("overwrite").save()
        return run

    return Contender("Spark alone", run, is_ours=True)


@cache
def _trained(fit: Fit, table: Table) -> Any:
    return fit(session().read.parquet(table.folder()), table)


def scoring(name: str, fit: Fit, columns: str, is_ours: bool = False) -> Contender:
    """Scores the table with a tree from a fifth as many rows, and writes these columns to no file."""

    def run(table: Table) -> Run:
        model, folder = _trained(fit, Table(table.home, table.name, table.rows // 5)), table.folder()
        with measured() as run:
            scored = model.transform(session().read.parquet(folder)).select(columns)
            scored.write.format("noop").mode("overwrite").save()
        run.judge = lambda: _judge_on_spark(model, table)
        return run

    return Contender(name, run, is_ours)
