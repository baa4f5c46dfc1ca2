"""What every cell of a column looks like, and the type that follows from it."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from sparktree.errors import DataError
from sparktree.spark.files.text.cells import TYPES, misfit, plain_text, tidy
from sparktree.spark.files.text.options import TextOptions
from sparktree.spark.files.text.records import TextFile
from sparktree.tree.columns import find_column
from sparktree.tree.schema import Feature, Kind

_TESTED = [name for name in TYPES if TYPES[name] != pa.string()]
_TYPES_OF_KIND = {
    "whole": ["whole", "whole_or_point_zero", "number"],
    "timestamp": ["timestamp", "timestamp_ntz"],
    "timestamp_ntz": ["timestamp_ntz", "timestamp"],
}
_DIGITS = r"[-+−(]?\p{Sc}? ?[-−]?[.,]?\p{Nd}([\p{Nd}.,\x{ff0e}'\p{Zs}]*\p{Nd})?([eE][-+]?\d+)?"
_LOOKS = {
    "number": rf"^{_DIGITS}\p{{Zs}}?[%\p{{Sc}})]?$",
    "measure": rf"^{_DIGITS}\p{{Zs}}?[\p{{L}}°/²³]{{1,5}}$",
    "date": r"^(\d{4}[-/.年]\d\d?[-/.月]\d\d?日?"
    r"|\d\d?[-/. ](\d\d?|\p{L}{3})[-/. ]\d{4}|\d\d?/\d\d?/\d\d)([ T]|$)",
    "nested": r'^(\{".*\}|\[.*, .*\])$',
    "code": r"^(0\d+|\d{20,})$",
    "fraction": r"^[-+]?\d*[.,]\d+$",
}
_SAMPLE = 256
_FEW_MEASURES = 20  # so few, like "36 mo" and "60 mo", are categories


@dataclass(frozen=True)
class Expected:
    """What a command knows of the columns. Letter case in their names does not matter."""

    known: Sequence[Feature] = ()  # these have a model's types
    is_learned: Callable[[str], bool] = lambda name: False  # such a column's type must be beyond doubt
    verbatim: bool = False  # the rest are only passed on, as text


@dataclass
class Seen:
    misfits: dict[str, tuple[str, str]] = field(default_factory=dict)  # by type: a cell and its file
    looks: Counter[str] = field(default_factory=Counter)  # of the distinct cells in each batch
    files: int = 0

    def add(self, cells: pa.Array, file: TextFile) -> None:
        for name in _TESTED:
            if name not in self.misfits and (cell := misfit(cells, name, file.options)) is not None:
                self.misfits[name] = (cell, file.path)
        if "number" in self.misfits:
            self._look(cells, _LOOKS, file)
        else:  # all that is left to learn is whether these are codes, which one fraction rules out
            sample = cells[:_SAMPLE] if self.looks["fraction"] else cells
            self.looks.update(number=self._look(sample, ("code", "fraction"), file))

    def _look(self, cells: pa.Array, looks: Iterable[str], file: TextFile) -> int:
        distinct = tidy(cells.unique(), file.options).drop_null()
        self.looks["all"] += len(distinct)
        for name in looks:
            self.looks[name] += pc.match_substring_regex(distinct, _LOOKS[name]).true_count
        return len(distinct)

    def mostly(self, *looks: str) -> bool:
        return 2 * sum(self.looks[each] for each in looks) >= self.looks["all"] > 0


@dataclass
class Survey:
    columns: dict[str, Seen] = field(default_factory=dict)
    first_file: str = ""
    notes: list[str] = field(default_factory=list)
    files: int = 0  # those with a header
    n_cells: int = 0
    n_bytes: int = 0

    @classmethod
    def of(cls, files: Iterable[TextFile]) -> "Survey":
        whole = cls()
        for file in files:
            columns: dict[str, Seen] = {}
            for batch in file.batches():
                for name, cells in batch.items():
                    columns.setdefault(name, Seen(files=1)).add(cells, file)
                    whole.n_cells, whole.n_bytes = whole.n_cells + len(cells), whole.n_bytes + cells.nbytes
            notes = [f"{file.path}: {note}" for note in file.notes]
            whole.merge(cls(columns, file.path, notes, int(bool(columns) and file.format != "json")))
        return whole

    def merge(self, other: "Survey") -> None:
        for name, seen in other.columns.items():
            mine = self.columns.setdefault(name, Seen())
            mine.misfits = seen.misfits | mine.misfits
            mine.looks, mine.files = mine.looks + seen.looks, mine.files + seen.files
        self.files, self.notes = self.files + other.files, (self.notes + other.notes)[:10]
        self.n_cells, self.n_bytes = self.n_cells + other.n_cells, self.n_bytes + other.n_bytes
        self.first_file = self.first_file or (other.first_file if other.files else "")
        if lacking := [name for name, seen in self.columns.items() if seen.files < self.files]:
            raise DataError(
                f"Only one of {self.first_file} and {other.first_file} has a column {lacking[0]!r}. "
                "Give every file the same header."
            )

    def types(self, expected: Expected, options: TextOptions) -> dict[str, str]:
        """For each column, a key of `TYPES`."""
        names = list(self.columns)
        kinds: dict[str, Kind] = {
            names[find_column(each, names, "--text")]: "string" for each in options.text
        }
        kinds |= {names[find_column(each, names, "--number")]: "number" for each in options.number}
        known = self.known(expected)
        kinds |= {name: feature.kind for name, feature in known.items()}
        types = {}
        for name, seen in self.columns.items():
            if name in kinds:
                is_whole = name in known and (known[name].whole or known[name].is_nominal)
                types[name] = _type_of_kind(name, seen, kinds[name], is_whole)
            elif expected.is_learned(name):
                types[name] = _guess(seen)
                if types[name] == "string":
                    self._check_text(name, seen)
            else:
                types[name] = "verbatim" if expected.verbatim else _guess(seen)
        return types

    def known(self, expected: Expected) -> dict[str, Feature]:
        exact = {feature.column: feature for feature in expected.known}
        folded = {name.casefold(): feature for name, feature in exact.items() if name not in self.columns}
        found = {name: exact.get(name) or folded.get(name.casefold()) for name in self.columns}
        return {name: feature for name, feature in found.items() if feature}

    def spellings(self, expected: Expected) -> dict[str, Mapping[str, str]]:
        """Cells are made plain as they are read, but a model from another source may know them otherwise."""
        spellings: dict[str, Mapping[str, str]] = {}
        for name, feature in self.known(expected).items():
            levels = {level for level in feature.levels or () if isinstance(level, str)}
            spellings[name] = {
                plain_text(each): each for each in sorted(levels) if plain_text(each) not in levels
            }
        return spellings

    def _check_text(self, name: str, seen: Seen) -> None:
        """Numbers and dates must never turn into categories unasked."""
        or_else = f"--text {name!r} for categories, or --exclude {name!r}"
        many_measures = seen.looks["measure"] > _FEW_MEASURES and seen.mostly("number", "measure")
        if _holds_codes(seen):
            if seen.mostly("number"):
                self.notes.append(
                    f"Column {name!r} is read as text, since it holds codes with leading zeros or many "
                    f"digits. Pass --number {name!r} if they are quantities."
                )
        elif seen.mostly("date"):
            raise _misfit_error(name, seen, "timestamp_ntz", "looks like dates", or_else)
        elif seen.mostly("number") or many_measures:
            raise _misfit_error(name, seen, "number", "looks like numbers", or_else)
        elif seen.mostly("nested"):
            raise DataError(f"Column {name!r} holds lists or objects. Pass {or_else}.")


def _holds_codes(seen: Seen) -> bool:
    return bool(seen.looks["code"]) and not seen.looks["fraction"]


def _guess(seen: Seen) -> str:
    if _holds_codes(seen):
        return "string"
    if "number" not in seen.misfits:
        return "number" if "whole" in seen.misfits else "whole"
    others = ("boolean", "date", "timestamp_ntz", "timestamp")
    return next((name for name in others if name not in seen.misfits), "string")


def _type_of_kind(name: str, seen: Seen, kind: Kind, is_whole: bool) -> str:
    """As far as the cells allow, the same type whatever the day's rows."""
    candidates = _TYPES_OF_KIND.get("whole" if is_whole and kind == "number" else kind, [kind])
    if fitting := [each for each in candidates if each not in seen.misfits]:
        return fitting[0]
    raise _misfit_error(name, seen, candidates[-1], f"must hold a {kind.removesuffix('_ntz')} in each row")


def _misfit_error(name: str, seen: Seen, type_name: str, claim: str, or_else: str = "") -> DataError:
    cell, path = seen.misfits[type_name]
    remedies = [f"--missing {cell.strip()[:40]!r} if it stands for no value"]
    if type_name == "number" and any(map(str.isdigit, cell)):
        remedies.insert(0, "--decimal and --thousands for the marks inside numbers")
    elif type_name not in ("number", "boolean"):
        remedies.insert(0, "--date-format (such as %d/%m/%Y)")
    return DataError(
        f"Column {name!r} {claim}, but {path} has {cell[:80]!r} in it. "
        f"Mend the cell, or pass {', '.join(filter(None, [*remedies, or_else]))}."
    )
