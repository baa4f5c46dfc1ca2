"""Real engines that run exported SQL and PMML. Each gives the added columns by name, in the order of `id`."""

import glob
import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from datetime import date
from decimal import Decimal
from pathlib import Path

import duckdb
import psycopg
import pyarrow as pa
import pytest

from tests.scoring.trees import to_spark

_POSTGRES_TYPES = {"double": "float8", "float": "float4", "int64": "int8", "int32": "int4", "bool": "bool"}
_POSTGRES_TYPES |= {
    "string": "text",
    "large_string": "text",
    "date32[day]": "date",
    "decimal128(9, 2)": "numeric",
}
_POSTGRES_TYPES |= {
    "timestamp[us]": "timestamp",
    "timestamp[us, tz=UTC]": "timestamptz",
    "list<item: double>": "float8[]",
}


def _added(rows, names, records):
    assert names[: rows.num_columns] == rows.column_names
    columns = list(zip(*sorted(records, key=lambda record: record[0]), strict=True))
    assert list(columns[0]) == rows["id"].to_pylist()
    return dict(zip(names[rows.num_columns :], columns[rows.num_columns :], strict=True))


def _fetch(rows, cursor):
    return _added(rows, [each[0] for each in cursor.description], cursor.fetchall())


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _records(rows):
    return zip(*(column.to_pylist() for column in rows.columns), strict=True)


def run_spark(spark, folder, query, rows):
    to_spark(spark, rows, folder).createOrReplaceTempView("data")
    try:
        scored = spark.sql(query)
        return _added(rows, scored.columns, scored.collect())
    finally:
        spark.catalog.dropTempView("data")


def run_duckdb(query, rows):
    with duckdb.connect() as database:
        database.execute("SET TimeZone = 'Asia/Tokyo'")
        database.register("data", rows)
        scored = pa.table(database.sql(query))
        return _added(rows, scored.column_names, _records(scored))


def _sqlite_cell(cell):
    converters = {date: str, Decimal: float, list: lambda slots: json.dumps(slots).replace("NaN", "null")}
    return next((convert(cell) for kind, convert in converters.items() if isinstance(cell, kind)), cell)


def run_sqlite(query, rows):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE data ({', '.join(map(_quoted, rows.column_names))})")
        cells = [list(map(_sqlite_cell, record)) for record in _records(rows)]
        database.executemany(f"INSERT INTO data VALUES ({', '.join('?' * rows.num_columns)})", cells)
        return _fetch(rows, database.execute(query))


def run_postgresql(database, query, rows):
    columns = ", ".join(f"{_quoted(field.name)} {_POSTGRES_TYPES[str(field.type)]}" for field in rows.schema)
    with database.transaction(force_rollback=True), database.cursor() as cursor:
        cursor.execute(f"CREATE TABLE data ({columns})")
        with cursor.copy("COPY data FROM STDIN") as copy:
            for record in _records(rows):
                copy.write_row(record)
        return _fetch(rows, cursor.execute(query))


@contextmanager
def postgresql():
    """A connection to a new server that listens only on a socket in a private folder."""
    initdb = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    if not initdb:
        if os.environ.get("CI"):
            pytest.fail("PostgreSQL is not installed")
        pytest.skip("PostgreSQL is not installed")
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username=test", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        settings = f"-c listen_addresses='' -k {folder} -p 5432 -c fsync=off -c timezone=Asia/Tokyo"
        run("pg_ctl", "start", "--wait", "--log", f"{folder}/log", "-o", settings)
        try:
            with psycopg.connect(host=folder, port=5432, user="test", dbname="postgres") as database:
                yield database
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")
