"""What CART measures: a node's answer, its impurity, and what a row costs under an answer."""

import numpy as np
from scipy.special import xlogy

from tests.judges import table

EPSILON = 1e-10
DEFAULTS = {
    "impurity": "gini",
    "minInstancesPerSplit": 20,
    "minInstancesPerNode": 7,
    "maxDepth": 30,
    "maxSurrogates": 5,
    "cp": "auto",
    "pruning": "impurity",
    "missing": "surrogate",
    "monotoneConstraints": {},
}


class Problem:
    """The usable rows of a frame. `sides` is always a boolean [candidate, row]."""

    def __init__(self, frame, params):
        self.params = DEFAULTS | params
        frame = frame[frame[params["labelCol"]].notna()]
        if self.params["missing"] != "learn":
            frame = frame[frame[table.feature_names(frame, params)].notna().any(axis=1)]
        self.frame = frame[table.row_weights(frame, params) > 0]
        self.columns = table.feature_columns(self.frame, params)
        self.x = table.read_features(self.frame, self.columns)
        self.w = table.row_weights(self.frame, params)

    def direction(self, feature):
        return self.params["monotoneConstraints"].get(self.columns[feature].name, 0)


class Regression(Problem):
    classes = ()

    def __init__(self, frame, params):
        super().__init__(frame, params)
        self.y = self.frame[params["labelCol"]].to_numpy(float)

    def values(self, rows, sides):
        return (sides @ (self.w * self.y)[rows]) / (sides @ self.w[rows])

    def impurities(self, rows, sides):
        residuals = self.y[rows] - self.values(rows, sides)[:, None]
        return (sides * self.w[rows] * residuals**2).sum(axis=1)

    def answer(self, rows, low=-np.inf, high=np.inf):
        labels = self.y[rows]
        mean = labels[0] if len(set(labels)) == 1 else np.average(labels, weights=self.w[rows])
        return np.clip([mean], low, high)

    def costs(self, rows, answer):
        return (self.y[rows] - answer[0]) ** 2

    errors = costs

    def predict(self, answer):
        return answer[0]


class Classification(Problem):
    def __init__(self, frame, params):
        super().__init__(frame, params)
        label = table.nominal_column(self.frame, params["labelCol"])
        self.classes, self.y = label.levels, label.read(self.frame).astype(int)
        self.is_class = np.eye(len(self.classes))[self.y]
        self.class_weights = self.is_class * self.w[:, None]
        frequencies = self.class_weights.sum(axis=0) / self.w.sum()
        priors = np.array([params["priors"][k] for k in self.classes]) if "priors" in params else frequencies
        self.losses = 1 - np.eye(len(self.classes))
        self.risk_factors = self.split_factors = priors / frequencies
        if "lossMatrix" in params:
            self.losses = np.array([[params["lossMatrix"][k][j] for j in self.classes] for k in self.classes])
            row_sums = self.losses.sum(axis=1)
            self.split_factors = self.risk_factors * row_sums / (priors @ row_sums)

    def values(self, rows, sides):
        """The probability of the last class, which is what a monotone constraint orders."""
        scaled = sides @ self.class_weights[rows] * self.risk_factors
        return scaled[:, -1] / scaled.sum(axis=1)

    def impurities(self, rows, sides):
        scaled = sides @ self.class_weights[rows] * self.split_factors
        shares = scaled / scaled.sum(axis=1, keepdims=True)
        terms = -xlogy(scaled, shares) if self.params["impurity"] == "entropy" else scaled * (1 - shares)
        return terms.sum(axis=1)

    def answer(self, rows, low=-np.inf, high=np.inf):
        scaled = self.class_weights[rows].sum(axis=0) * self.risk_factors
        answer = scaled / scaled.sum()
        clipped = np.clip(answer[-1], low, high)
        return answer if clipped == answer[-1] else np.array([1 - clipped, clipped])

    def shares(self, answer):
        scaled = answer * self.split_factors / self.risk_factors
        return scaled / scaled.sum()

    def cheapest_class(self, answer):
        costs = answer @ self.losses
        return table.first_of_the_best(-costs, EPSILON * costs.max())

    def errors(self, rows, answer):
        """What validation charges for each row, before its weight."""
        truth = self.y[rows]
        if self.params["pruning"] == "error":
            return self.risk_factors[truth] * self.losses[truth, self.cheapest_class(answer)]
        return self.split_factors[truth] * ((self.is_class[rows] - self.shares(answer)) ** 2).sum(axis=1)

    def costs(self, rows, answer):
        """What pruning charges for each row, before its weight."""
        if self.params["pruning"] == "error" or self.params["impurity"] == "gini":
            return self.errors(rows, answer)
        with np.errstate(divide="ignore"):
            return -self.split_factors[self.y[rows]] * np.log(self.shares(answer)[self.y[rows]])

    def predict(self, answer):
        return self.classes[self.cheapest_class(answer)]
