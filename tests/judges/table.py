"""A pandas frame as the judges read it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Column:
    name: str
    levels: list | None  # sorted; None for a numeric column

    def read(self, frame):
        """Numbers as themselves and levels as their rank. NaN is missing, or a level never seen."""
        if self.levels is None:
            return frame[self.name].to_numpy(float, na_value=np.nan)
        ranks = {level: rank for rank, level in enumerate(self.levels)}
        return np.array([ranks.get(cell, np.nan) for cell in frame[self.name]], float)


def nominal_column(frame, name):
    return Column(name, sorted(set(frame[name].dropna().tolist())))


def feature_names(frame, params):
    roles = [params.get(role) for role in ("labelCol", "weightCol", "foldCol", "validationIndicatorCol")]
    return params.get("inputCols") or [name for name in frame if name not in roles]


def feature_columns(frame, params):
    def is_numeric(name):
        is_number = pd.api.types.is_any_real_numeric_dtype(frame[name])
        return is_number and name not in params.get("categoricalCols", ())

    names = feature_names(frame, params)
    return [Column(name, None) if is_numeric(name) else nominal_column(frame, name) for name in names]


def read_features(frame, columns):
    """[row, feature]"""
    return np.column_stack([column.read(frame) for column in columns])


def row_weights(frame, params):
    weights = (
        frame[params["weightCol"]].astype(float) if "weightCol" in params else pd.Series(1.0, frame.index)
    )
    labels, by_class = frame[params["labelCol"]], params.get("classWeight")
    if by_class == "balanced":
        totals = weights.groupby(labels).sum()
        totals = totals[totals > 0]
        by_class = (totals.sum() / len(totals) / totals).to_dict()
    return (
        weights.to_numpy() * [by_class.get(label, 1) for label in labels] if by_class else weights.to_numpy()
    )


def first_of_the_best(scores, tolerance):
    return int(np.flatnonzero(np.asarray(scores) >= np.max(scores) - tolerance)[0])
