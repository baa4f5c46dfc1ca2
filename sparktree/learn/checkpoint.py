"""Save a fit's progress after each level, so that a killed fit resumes there."""

import hashlib
import io
import json
import logging
from dataclasses import asdict, dataclass, fields

import numpy as np
from numpy import ndarray
from pyarrow import fs

from sparktree import __version__
from sparktree.errors import ParameterError
from sparktree.learn.folders import work_folder
from sparktree.learn.settings import Settings
from sparktree.learn.training_set import TrainingSet
from sparktree.tree.forest import Forest

log = logging.getLogger("sparktree")
_PREFIX = "sparktree-checkpoint-"
_LEAVE_THE_TREE_ALONE = ("max_memory_in_mb", "max_local_rows", "staging_dir", "checkpoint_dir", "output_cols")


def _fingerprint(data: TrainingSet, settings: Settings) -> str:
    chosen = {name: value for name, value in asdict(settings).items() if name not in _LEAVE_THE_TREE_ALONE}
    facts = [
        __version__,
        repr(chosen),
        [each.name for each in data.features],
        data.n_rows,
        data.survey.checksum,
    ]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


@dataclass
class Checkpoint:
    """A fit goes down its trees several times, always in the same order; each descent has a file."""

    files: fs.FileSystem | None = None
    folder: str = ""
    fingerprint: str = ""
    descent: int = 0

    @classmethod
    def of(cls, data: TrainingSet, settings: Settings) -> "Checkpoint":
        if not settings.checkpoint_dir:
            return cls()
        return cls(*work_folder(settings.checkpoint_dir, "checkpointDir"), _fingerprint(data, settings))

    @property
    def _path(self) -> str:
        return f"{self.folder}/{_PREFIX}{self.descent}.npz"

    def resume(self, forest: Forest, nodes: ndarray) -> tuple[ndarray, ndarray]:
        """Begin the next descent. Returns its open nodes and those set aside as small, restoring `forest`."""
        self.descent += 1
        if not self.files or not self.files.get_file_info(self._path).is_file:
            return nodes, nodes[:0]
        with self.files.open_input_stream(self._path) as stream:
            content = io.BytesIO(stream.read())
        try:
            saved = dict(np.load(content, allow_pickle=False))
            fault = (
                "" if saved["fingerprint"] == self.fingerprint else "was made from other data or parameters"
            )
        except Exception:  # zipfile and NumPy raise many kinds
            fault = "is damaged"
        if fault:
            raise ParameterError(
                f"The checkpoint in {self.folder} {fault}. Delete it, or give another checkpointDir."
            )
        for each in fields(forest):
            setattr(forest, each.name, saved[each.name])
        log.info("Resuming from the checkpoint in %s, which has %d nodes", self.folder, len(forest))
        return saved["open"], saved["small"]

    def save(self, forest: Forest, nodes: ndarray, small: ndarray) -> None:
        if self.files:
            content = io.BytesIO()
            np.savez(content, fingerprint=self.fingerprint, open=nodes, small=small, **vars(forest))
            with self.files.open_output_stream(self._path + ".part") as stream:
                stream.write(content.getbuffer())
            self.files.move(self._path + ".part", self._path)

    def discard(self) -> None:
        if self.files:
            for file in self.files.get_file_info(fs.FileSelector(self.folder)):
                if file.base_name.startswith(_PREFIX):
                    self.files.delete_file(file.path)
