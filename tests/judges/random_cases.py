"""Seeded small tables full of ties, duplicates and gaps, with parameters drawn to match."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tests.judges.verdict import assert_agrees, fit, judge_of

EXTREMES = [-np.inf, -1.7e308, -1e300, -1.0, -5e-324, -0.0, 0.0, 5e-324, 1e-300, 1.6e308, 1.7e308, np.inf]
COLUMNS = {
    "few": lambda rng, z: np.round(z),
    "some": lambda rng, z: np.round(z, 1),
    "distinct": lambda rng, z: z,
    "narrow": lambda rng, z: z.astype(np.float32),
    "adjacent": lambda rng, z: 1 + np.spacing(1.0) * steps(z, 9),
    "extreme": lambda rng, z: np.take(EXTREMES, steps(z, len(EXTREMES))),
    "flag": lambda rng, z: z > 0,
    "word": lambda rng, z: words(rng, z, rng.integers(2, 7)),
    "kind": lambda rng, z: words(rng, z, rng.integers(3, 9)),
    "code": lambda rng, z: words(rng, z, rng.integers(12, 30)),
    "constant": lambda rng, z: np.ones(len(z)),
}


@dataclass(frozen=True)
class Case:
    estimator: str
    frame: pd.DataFrame
    params: dict

    def fit(self, data=None, **more):
        return fit(self.estimator, self.frame if data is None else data, self.params, **more)

    def judge(self):
        return judge_of(self.estimator, self.frame, self.params)

    def new_rows(self):
        """Columns shuffled apart, so that rows meet nodes that never saw their levels or their gaps."""
        shuffled = {
            name: self.frame[name].sample(frac=1, random_state=i) for i, name in enumerate(self.frame)
        }
        return pd.DataFrame({name: column.array for name, column in shuffled.items()})

    def check(self, *ways):
        """Each way is the parameters, and perhaps the `data`, of one fit."""
        judge, new_rows = self.judge(), self.new_rows()
        for way in ways:
            try:
                assert_agrees(self.fit(**way), judge, new_rows)
            except Exception as error:
                error.add_note(f"{self.estimator} with {self.params | way} on {list(self.frame)}")
                raise


def steps(z, n):
    return np.clip((z + 2) * n / 4, 0, n - 1).astype(int)


def words(rng, z, n):
    return np.array([f"{'aBé'[i % 3]}{i}" for i in rng.permutation(n)], object)[steps(z, n)]


def one_of(rng, *options):
    return options[rng.integers(len(options))]


def random_table(rng, n_rows, n_classes, gaps, kinds=tuple(COLUMNS)):
    """The columns share two hidden causes, so they can stand in for each other. No classes: regression."""
    causes, columns = rng.standard_normal((2, n_rows)), {}
    for kind in rng.choice(kinds, rng.integers(2, 6), replace=False).tolist():
        z = causes[rng.integers(2)] + one_of(rng, 0, 0.3, 1) * rng.standard_normal(n_rows)
        columns[kind] = COLUMNS[kind](rng, z)
    frame = pd.DataFrame(columns)
    if rng.random() < 0.3:
        frame["twin"] = frame.iloc[:, 0]
    for name in frame.select_dtypes(exclude=bool) if gaps else ():
        frame[name] = frame[name].mask(rng.random(n_rows) < one_of(rng, 0, 0.1, 0.4))
    score = causes[0] + np.abs(causes[1]) - 0.8 + one_of(rng, 0.1, 0.5, 2) * rng.standard_normal(n_rows)
    if n_classes:
        ranks = score.argsort().argsort() / n_rows
        frame["y"] = [f"c{k}" for k in (ranks ** one_of(rng, 1, 2) * n_classes).astype(int)]
    else:
        frame["y"] = np.round(score, one_of(rng, 0, 1, 9))
    if gaps:
        frame["y"] = frame["y"].mask(rng.random(n_rows) < 0.03)
    return pd.concat([frame, frame.iloc[: one_of(rng, 0, n_rows // 4)]], ignore_index=True)


def with_weights(rng, frame, params):
    n = len(frame)
    if rng.random() < 0.5:
        params["weightCol"] = "w"
        frame["w"] = one_of(
            rng, rng.choice([0, 1, 1, 2, 3, 7], n), rng.integers(1, 9, n) / 4, rng.gamma(2, 0.6, n)
        )
    if rng.random() < 0.15 and frame["y"].dtype != float:
        params["classWeight"] = one_of(rng, "balanced", {"c0": 2.5})


def c45_case(seed, n_rows=None):
    rng = np.random.default_rng([45, seed])
    n_rows = n_rows or one_of(rng, 30, 80, 200)
    frame = random_table(rng, n_rows, one_of(rng, 2, 2, 3, 5), gaps=rng.random() < 0.6)
    params = {
        "labelCol": "y",
        "minInstancesPerNode": one_of(rng, 1, 2, 2, 5) * max(1, n_rows // 300),
        "confidenceFactor": one_of(rng, 0.05, 0.25, 0.25, 0.5),
        "criterion": one_of(rng, "gain_ratio", "gain_ratio", "information_gain"),
    }
    params |= one_of(rng, {}, {}, {}, {"pruning": "none"}, {"subtreeRaising": False}, {"maxDepth": 3})
    with_weights(rng, frame, params)
    return Case("C45Classifier", frame, params)


def add_costs(rng, frame, params):
    classes = sorted(frame["y"].dropna().unique())
    if rng.random() < 0.7:
        params["priors"] = dict(zip(classes, rng.dirichlet([5] * len(classes)).tolist(), strict=True))
    if rng.random() < 0.7:
        params["lossMatrix"] = {k: {j: int(rng.integers(1, 5)) * (j != k) for j in classes} for k in classes}


def add_validation(rng, frame, params):
    params |= {"cp": one_of(rng, "auto", "auto", 0.004), "pruning": one_of(rng, "impurity", "error")}
    if rng.random() < 0.6:
        params["foldCol"], frame["fold"] = "fold", rng.integers(0, rng.integers(2, 5), len(frame))
    else:
        params["validationIndicatorCol"], frame["later"] = "later", rng.random(len(frame)) < 0.3


def add_constraints(rng, frame, params):
    ordered = [name for name in frame.select_dtypes("floating") if name not in ("y", "w")]
    params["monotoneConstraints"] = {name: one_of(rng, 1, 1, -1, 0) for name in ordered}


def add_leaf_limit(rng, frame, params):
    params |= {"maxLeaves": int(rng.integers(2, 8)), "pruning": one_of(rng, "impurity", "error")}


TOPICS = {
    "plain": lambda rng, frame, params: None,
    "surrogates": lambda rng, frame, params: None,
    "learn": lambda rng, frame, params: params.update(missing="learn"),
    "costs": add_costs,
    "validation": add_validation,
    "monotone": add_constraints,
    "leaves": add_leaf_limit,
}


def cart_case(seed, *topics, n_rows=None):
    rng = np.random.default_rng([84, seed, *map(list(TOPICS).index, topics)])
    n_rows = n_rows or one_of(rng, 40, 80, 150)
    class_counts = {0, 2} if "monotone" in topics else {0, 2, 3, 5}
    n_classes = one_of(rng, *sorted(class_counts - {0} if "costs" in topics else class_counts))
    gaps = "plain" not in topics and ("surrogates" in topics or "learn" in topics or rng.random() < 0.5)
    frame, scale = random_table(rng, n_rows, n_classes, gaps), max(1, n_rows // 150)
    params = {
        "labelCol": "y",
        "impurity": one_of(rng, "gini", "entropy") if n_classes else "variance",
        "minInstancesPerSplit": one_of(rng, 2, 6, 20) * scale,
        "minInstancesPerNode": one_of(rng, 1, 2, 5) * scale,
        "maxDepth": one_of(rng, 2, 4, 30),
        "maxSurrogates": one_of(rng, 0, 1, 2, 5),
        "pruning": one_of(rng, "none", "impurity", "error"),
        "cp": one_of(rng, 0.0, 0.003, 0.02),
    }
    with_weights(rng, frame, params)
    for topic in topics:
        TOPICS[topic](rng, frame, params)
    return Case("CARTClassifier" if n_classes else "CARTRegressor", frame, params)
