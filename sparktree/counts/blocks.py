"""A block: some rows of the training table, as arrays."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
from numpy import ndarray

from sparktree.tree.values import Cells, Sparse, Values, read_only


@dataclass(frozen=True)
class Block:
    values: Values
    extras: dict[str, ndarray]  # by row: "label", and where they apply "weight", "fold" and "hash"
    rows: range  # those of the arrays' rows that belong to the block
    dictionaries: dict[str, pa.Array] = field(default_factory=dict)  # while its codes are still its own
    checksum: int = 0  # of the rows, in any order

    @classmethod
    def of(cls, values: Values, extras: dict[str, ndarray]) -> "Block":
        return cls(values, {name: read_only(array) for name, array in extras.items()}, range(values.n_rows))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def labels(self) -> ndarray:
        return self.extras["label"]

    @property
    def row_ids(self) -> ndarray:
        return np.arange(self.rows.start, self.rows.stop, dtype=np.int32)

    def own(self, by_row: ndarray) -> ndarray:
        return by_row[..., self.rows.start : self.rows.stop]

    def take(self, rows: ndarray) -> "Block":
        return Block.of(self.values.take(rows), {name: array[rows] for name, array in self.extras.items()})

    def parts(self, size: int) -> list["Block"]:
        """Views of at most `size` rows each."""
        return [replace(self, rows=self.rows[start : start + size]) for start in range(0, len(self), size)]

    @classmethod
    def join(cls, blocks: Iterable["Block"], most_rows: int) -> "Block":
        """Copies block by block, so that the parts need not all be held. Unused room is never touched."""
        joined: list[ndarray] = []
        cells: list[Cells] = []
        n_rows = 0
        for block in blocks:
            arrays = [block.values.narrow, block.values.wide, *block.extras.values()]
            joined = joined or [np.empty((*array.shape[:-1], most_rows), array.dtype) for array in arrays]
            for target, array in zip(joined, arrays, strict=True):
                target[..., n_rows : n_rows + len(block)] = block.own(array)
            cells += [own._replace(rows=own.rows + n_rows) for own in block.values.cells(block.row_ids)]
            n_rows += len(block)
        values = block.values._replace(narrow=joined[0], wide=joined[1]).finished(cells)
        return replace(cls.of(values, dict(zip(block.extras, joined[2:], strict=True))), rows=range(n_rows))

    def write(self, sink: pa.NativeFile) -> None:
        """As an Arrow stream of one row, with a list for each array."""
        narrow, wide, place, sparse = self.values
        if len(sparse.starts):
            sparse = sparse._replace(starts=sparse.starts[self.rows.start : self.rows.stop + 1])
        flat = {"narrow": self.own(narrow).ravel(), "wide": self.own(wide).ravel(), "place": place}
        flat |= sparse._asdict()
        flat |= {f"extra {name}": self.own(array) for name, array in self.extras.items()}
        arrays = {name: pa.array(array) for name, array in flat.items()}
        arrays |= {f"dictionary {name}": array for name, array in self.dictionaries.items()}
        lists = {
            name: pa.LargeListArray.from_arrays([0, len(array)], array) for name, array in arrays.items()
        }
        batch = pa.record_batch(lists, metadata={"checksum": str(self.checksum)})
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)

    @classmethod
    def read(cls, buffer: pa.Buffer) -> "Block":
        """The arrays are views of `buffer`."""
        batch = pa.ipc.open_stream(buffer).read_next_batch()
        arrays = {name: column.values for name, column in zip(batch.schema.names, batch.columns, strict=True)}

        def named(prefix: str) -> dict[str, pa.Array]:
            return {
                name.removeprefix(prefix): each for name, each in arrays.items() if name.startswith(prefix)
            }

        extras = {name: array.to_numpy() for name, array in named("extra ").items()}
        narrow, wide = (
            arrays[name].to_numpy().reshape(-1, len(extras["label"])) for name in ("narrow", "wide")
        )
        sparse = Sparse(*(arrays[name].to_numpy() for name in Sparse._fields))
        block = cls.of(Values.of(narrow, wide, arrays["place"].to_numpy(), sparse), extras)
        checksum = int(batch.schema.metadata[b"checksum"])
        return replace(block, dictionaries=named("dictionary "), checksum=checksum)
