"""Check that a pass saw the rows that were loaded."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from sparktree.counts.blocks import Block
from sparktree.errors import DataError
from sparktree.learn.training_set import TrainingSet


def changed_input() -> DataError:
    return DataError(
        "The input changed between passes: Spark recomputed part of it and got other rows. "
        "Save it first, or set stagingDir to take a snapshot."
    )


@dataclass
class Audited:
    """A result, with a count and a checksum of the rows behind it."""

    result: Any = None
    n_rows: int = 0
    checksum: int = 0

    def watch(self, blocks: Iterable[Block]) -> Iterator[Block]:
        for block in blocks:
            self.n_rows, self.checksum = self.n_rows + len(block), self.checksum + block.checksum
            yield block

    def merge(self, other: "Audited") -> "Audited":
        result = other.result if self.result is None else self.result.merge(other.result)
        return Audited(result, self.n_rows + other.n_rows, self.checksum + other.checksum)

    def checked(self, data: TrainingSet) -> Any:
        if (self.n_rows, self.checksum % 2**64) != (data.n_rows, data.survey.checksum):
            raise changed_input()
        return self.result
