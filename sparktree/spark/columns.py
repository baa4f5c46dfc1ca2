"""A DataFrame's columns, whatever their names hold."""

from pyspark.sql import DataFrame


def by_position(table: DataFrame) -> DataFrame:
    """The same rows in columns _0, _1, ...: names may hold dots or backticks, or differ only by case."""
    return table.toDF(*(f"_{i}" for i in range(len(table.columns))))
