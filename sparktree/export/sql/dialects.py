"""How each engine spells names, constants, a feature's value and the stages of a query."""

import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from math import isinf
from typing import ClassVar

from sparktree.errors import LimitError
from sparktree.tree.schema import Level

Stages = Mapping[str, Mapping[str, str]]  # each stage's alias, then its columns; a stage reads the one before
NAME_BREAK = "\0"  # stands for a line break in a name until the query has been indented
_RUN = 50  # engines limit the depth of an expression and the arguments of a function


def joined(parts: Sequence[str], separator: str, function: str = "") -> str:
    """A long list is bracketed in runs."""
    while len(parts) > _RUN:
        parts = [joined(parts[i : i + _RUN], separator, function) for i in range(0, len(parts), _RUN)]
    return parts[0] if len(parts) == 1 else f"{function}({separator.join(parts)})"


def indented(text: str) -> str:
    return text.replace("\n", "\n  ")


def _lines(items: Sequence[str]) -> str:
    return indented("\n" + ",\n".join(items)) + "\n"


class Dialect:
    name: str
    double = "DOUBLE"
    text_value = "CAST({x} AS TEXT)"
    # A column as the number that `Feature` describes. NaN, which engines put above all, becomes null.
    ordered_values: ClassVar[Mapping[str, str]]
    slot = "{x}[{from_1}]"
    greatest, character = "GREATEST", "CHR"
    quote, unsafe = '"', r"[\x00-\x1f\\]|\$(?=\{)"
    holds_case_twins = True  # a table can have columns whose names differ only by case
    most_columns, most_nesting, most_characters = 10_000, 100, 30_000_000

    def identifier(self, name: str) -> str:
        if "\0" in name or not name:
            raise LimitError(f"SQL cannot name a column or table {name!r}. Rename it.")
        return self.quote + name.replace("\n", NAME_BREAK).replace(self.quote, 2 * self.quote) + self.quote

    def path(self, parts: Sequence[str]) -> str:
        return ".".join(map(self.identifier, parts))

    def constant(self, value: Level) -> str:
        if isinstance(value, str):
            return self.text(value)
        return self.number(value) if isinstance(value, float) else str(value).upper()

    def text(self, value: str) -> str:
        """Characters whose reading depends on settings, or on a file's line ends, go by number."""
        pieces = re.split(f"({self.unsafe})", value)
        spelled = [
            f"{self.character}({ord(piece)})" if i % 2 else "'" + piece.replace("'", "''") + "'"
            for i, piece in enumerate(pieces)
            if piece or not value
        ]
        return joined(spelled, " || ")

    def number(self, value: float) -> str:
        return f"CAST('{'-' * (value < 0)}Infinity' AS {self.double})" if isinf(value) else self.finite(value)

    def finite(self, value: float) -> str:
        """With an exponent, because 0.1 alone is a decimal."""
        return repr(value) + "e0" * ("e" not in repr(value))

    def columns(self, named: Mapping[str, str]) -> list[str]:
        return [f"{expression} AS {self.identifier(name)}" for name, expression in named.items()]

    def query(self, table: str, stages: Stages, outputs: Mapping[str, str]) -> str:
        laterals = "".join(map(self.lateral, stages, stages.values(), [None, *stages]))
        return f"SELECT{_lines(['t.*', *self.columns(outputs)])}FROM {table} AS t{laterals}"

    def lateral(self, alias: str, named: Mapping[str, str], before: str | None) -> str:
        raise NotImplementedError


class Spark(Dialect):
    name = "spark"
    text_value = "CAST({x} AS STRING)"
    ordered_values: ClassVar = {
        "number": "NANVL(CAST({x} AS DOUBLE), NULL)",
        "date": "UNIX_DATE({x})",
        "timestamp": "UNIX_MICROS({x})",
        "timestamp_ntz": "((UNIX_DATE(CAST({x} AS DATE)) * 24L + HOUR({x})) * 60 + MINUTE({x})) * 60000000"
        " + CAST(EXTRACT(SECOND FROM {x}) * 1000000 AS BIGINT)",
    }
    slot = "{x}[{from_0}]"
    quote, unsafe = "`", r"[\x00-\x1f\\']|\$(?=\{)"
    most_characters, _most_compiled = 4_000_000, 8_000

    def path(self, parts: Sequence[str]) -> str:
        """Spark replaces ${name} anywhere in a query, even between quotes."""
        if any("${" in part for part in parts):
            return f"IDENTIFIER({self.text('.'.join('`' + part.replace('`', '``') + '`' for part in parts))})"
        return super().path(parts)

    def columns(self, named: Mapping[str, str]) -> list[str]:
        """Spark would compile them into one huge method, and run out of memory. It interprets ZIP_WITH."""
        if sum(map(len, named.values())) > self._most_compiled:
            named = {
                name: f"ZIP_WITH(ARRAY(0), ARRAY(0), (_a, _b) -> {each})[0]" for name, each in named.items()
            }
        return super().columns(named)

    def lateral(self, alias: str, named: Mapping[str, str], before: str | None) -> str:
        return f"\nLATERAL VIEW INLINE(ARRAY(STRUCT({_lines(self.columns(named))}))) {alias}"


class PostgreSQL(Dialect):
    name = "postgresql"
    double = "float8"
    ordered_values: ClassVar = {
        "number": "NULLIF(CAST({x} AS float8), 'NaN')",
        "date": "{x} - DATE '1970-01-01'",
        "timestamp": "EXTRACT(EPOCH FROM {x}) * 1000000",
        "timestamp_ntz": "EXTRACT(EPOCH FROM CAST({x} AS TIMESTAMP)) * 1000000",
    }
    most_columns = 800  # of 1,664; the first stage may mention a feature twice

    def text(self, value: str) -> str:
        if "\0" in value:
            raise LimitError(f"PostgreSQL's text cannot hold the NUL in {value!r}. Clean the data and refit.")
        return super().text(value)

    def finite(self, value: float) -> str:
        return f"{value!r}::float8"

    def lateral(self, alias: str, named: Mapping[str, str], before: str | None) -> str:
        # OFFSET keeps the planner from copying each expression to every place that reads it.
        # Each mention of an outer column counts towards the limit on columns, so they are fetched once.
        source = f"FROM (SELECT {before}.* OFFSET 0) AS {before} " if before else ""
        return f"\nCROSS JOIN LATERAL (SELECT{_lines(self.columns(named))}{source}OFFSET 0) AS {alias}"


class DuckDB(Dialect):
    name = "duckdb"
    holds_case_twins = False
    text_value = 'CAST({x} AS TEXT) COLLATE "binary"'
    ordered_values: ClassVar = {
        # A long decimal reaches the nearest double only by way of text.
        "number": "NULLIF(IF(typeof({x}) LIKE 'DECIMAL%', {x}::TEXT::DOUBLE, {x}::DOUBLE), 'NaN')",
        "date": "CAST({x} AS DATE) - DATE '1970-01-01'",
        "timestamp": "epoch_us({x})",
        "timestamp_ntz": "epoch_us(CAST({x} AS TIMESTAMP))",
    }

    def query(self, table: str, stages: Stages, outputs: Mapping[str, str]) -> str:
        """A lateral join would become a hash join, so each stage is a struct."""
        for alias, named in stages.items():
            fields = [f"{self.identifier(name)} := {expression}" for name, expression in named.items()]
            table = f"(SELECT t.*, struct_pack({_lines(fields)}) AS {alias}\nFROM {table} AS t)"
        own = f"t.* EXCLUDE ({', '.join(stages)})" if stages else "t.*"
        return f"SELECT{_lines([own, *self.columns(outputs)])}FROM {table} AS t"


# From ISO 8601 text. SQLite's own functions round to milliseconds, so the fraction is read apart.
_SQLITE_MICROS = (
    "strftime('%s', substr({x}, 1, 19) || ltrim(substr({x}, 20), '.0123456789')) * 1000000"
    " + CAST(round(CAST('0' || substr({x}, 20) AS REAL) * 1000000) AS INTEGER)"
)


class SQLite(Dialect):
    name = "sqlite"
    holds_case_twins = False
    double = "REAL"
    text_value = "CAST({x} AS TEXT) COLLATE BINARY"
    ordered_values: ClassVar = {
        "number": "CASE WHEN CAST({x} AS NUMERIC) = {x} THEN CAST({x} AS REAL) END",  # a cast makes '' zero
        "date": "strftime('%s', substr({x}, 1, 10)) / 86400",
        "timestamp": _SQLITE_MICROS,
        "timestamp_ntz": _SQLITE_MICROS,
    }
    slot = "json_extract({x}, '$[{from_0}]')"
    greatest, character = "MAX", "CHAR"
    most_columns, most_nesting = 2_000, 12  # before 3.46 the parser's stack has 100 places

    def number(self, value: float) -> str:
        """SQLite can misread a decimal by one bit, so one that is not exact is built from whole numbers."""
        if isinf(value):
            return "-9e999" if value < 0 else "9e999"
        if len(repr(value)) <= 16 and Fraction(repr(value)) == value and abs(value) < 2**53:
            return repr(value)
        whole, denominator = value.as_integer_ratio()
        spare = max(0, whole.bit_length() - 53)
        n_runs, rest = divmod(spare or denominator.bit_length() - 1, 62)
        scaling = "".join(f" {'*' if spare else '/'} {2**bits}" for bits in [rest] + [62] * n_runs)
        return f"(/* {value!r} */ 1.0 * {whole >> spare}{scaling})"

    def query(self, table: str, stages: Stages, outputs: Mapping[str, str]) -> str:
        """SQLite has no lateral join, so each output is a subquery with the stages that it reads."""
        nested = {name: self._with_stages([expression], stages) for name, expression in outputs.items()}
        return super().query(table, {}, nested)

    def _with_stages(self, columns: Sequence[str], stages: Stages) -> str:
        text = _lines(columns)
        read = set(re.findall(r'\w+\."[^"]*"', text))
        for alias, named in stages.items():
            if needed := {name: each for name, each in named.items() if f'{alias}."{name}"' in read}:
                earlier = dict(list(stages.items())[: list(stages).index(alias)])
                # With an OFFSET, SQLite does not copy each expression to every place that reads it.
                inner = self._with_stages(self.columns(needed), earlier)[:-1]
                return f"(SELECT{text}FROM {inner} LIMIT 1 OFFSET 0) AS {alias})"
        return f"(SELECT{text})"


DIALECTS = {dialect.name: dialect for dialect in (Spark(), PostgreSQL(), DuckDB(), SQLite())}
