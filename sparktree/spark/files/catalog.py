"""Predictions as a catalog table. Spark's own overwrite drops the table first, so it is not used."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from uuid import uuid4

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparktree.errors import ParameterError, SchemaError
from sparktree.spark.tables.session import Session
from sparktree.spark.tables.table import Table, on_spark

_OUR_TABLE = "sparktree.predictions"  # a table property


@dataclass
class CatalogOutput:
    name: str
    format: str
    append: bool
    partition: Mapping[str, str]
    session: Session

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w+(\.\w+)*", self.name):
            raise ParameterError(f"{self.name!r} is not a table's name. Use letters, digits, _ and dots.")
        self.spark, self.aside = self.session.spark, f"{self.name}_sparktree_old"
        self._recover()
        self.exists = self.spark.catalog.tableExists(self.name)
        if not self.exists:
            return
        if not self.append and not self._is_ours(self.name):
            raise ParameterError(
                f"The table {self.name} was not made by sparktree predict, so it was left as it is. To let "
                f"predict replace its rows, set its property {_OUR_TABLE} to true."
            )
        layout = [each.name for each in self.spark.catalog.listColumns(self.name) if each.isPartition]
        if list(map(str.lower, layout)) != list(map(str.lower, self.partition)):
            raise ParameterError(
                f"The table {self.name} is partitioned by {layout}, "
                f"but --partition names {list(self.partition)}."
            )

    def write(self, table: Table) -> None:
        values = [F.lit(value).alias(name) for name, value in self.partition.items()]
        rows = on_spark(table, self.session).select("*", *values)
        if self.exists and (self.append or self.partition):
            self._insert(rows)
            return
        draft = f"{self.name}_sparktree_{uuid4().hex[:8]}"
        try:
            rows.write.saveAsTable(draft, self.format, partitionBy=list(self.partition))
            self.spark.sql(f"ALTER TABLE {draft} SET TBLPROPERTIES ('{_OUR_TABLE}' = 'true')")
            if self.exists:
                self.spark.sql(f"ALTER TABLE {self.name} RENAME TO {self.aside}")
            self.spark.sql(f"ALTER TABLE {draft} RENAME TO {self.name}")
        finally:
            self._recover()
            self.spark.sql(f"DROP TABLE IF EXISTS {draft}")

    def _insert(self, rows: DataFrame) -> None:
        wanted = self.spark.table(self.name).schema
        if [name.lower() for name in rows.columns] != [name.lower() for name in wanted.names]:
            raise SchemaError(f"The table {self.name} has columns {wanted.names}, not {rows.columns}.")
        keys = wanted.fields[len(wanted) - len(self.partition) :]
        typed = rows.withColumns({key.name: rows[key.name].cast(key.dataType) for key in keys})
        # In this mode Spark writes aside and then moves the partition; in its default it deletes first.
        setting = "spark.sql.sources.partitionOverwriteMode"
        before = self.spark.conf.get(setting)
        self.spark.conf.set(setting, "dynamic")
        try:
            typed.write.insertInto(self.name, overwrite=not self.append)
        finally:
            self.spark.conf.set(setting, str(before))

    def _is_ours(self, name: str) -> bool:
        return (_OUR_TABLE, "true") in map(tuple, self.spark.sql(f"SHOW TBLPROPERTIES {name}").collect())

    def _recover(self) -> None:
        """Bring the old table back if a run stopped between its two renames."""
        if self.spark.catalog.tableExists(self.aside) and self._is_ours(self.aside):
            if self.spark.catalog.tableExists(self.name):
                self.spark.sql(f"DROP TABLE {self.aside}")
            else:
                self.spark.sql(f"ALTER TABLE {self.aside} RENAME TO {self.name}")
