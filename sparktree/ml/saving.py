"""Spark ML's `write`, `save` and `load` for estimators and models."""

import json
import time
from collections.abc import Mapping
from typing import Any, Self

import pyspark
from pyspark.errors import PySparkRuntimeError
from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import SparkSession

import sparktree
from sparktree import storage
from sparktree.errors import ModelError
from sparktree.ml.params import TreeParams
from sparktree.tree.stored import FORMAT, VERSION, read_tree


class Saveable(TreeParams, MLReadable, MLWritable):
    def write(self) -> "Writer":
        return Writer(self)

    @classmethod
    def read(cls) -> "Reader":
        return Reader(cls)

    def _document(self) -> dict[str, Any]:
        """All that is saved apart from the parameters."""
        return {"format": FORMAT, "version": VERSION}

    @classmethod
    def _from_text(cls, text: str, origin: str) -> Self:
        return cls()

    @classmethod
    def _public_name(cls) -> str:
        """Modules may move between releases, but `sparktree.CARTClassifier` stays."""
        if cls.__module__.startswith("sparktree."):
            return f"sparktree.{cls.__name__}"
        return f"{cls.__module__}.{cls.__name__}"


class Writer(MLWriter):
    def __init__(self, instance: Saveable) -> None:
        super().__init__()
        self._instance = instance
        self._keep_previous = False
        self._files: dict[str, str] = {}

    def overwrite(self) -> Self:
        self.shouldOverwrite = True
        return self

    def keepPrevious(self, keep: bool = True) -> Self:
        """Copy the model that is replaced to the subfolder `previous`."""
        self._keep_previous = keep
        return self

    def withFiles(self, files: Mapping[str, str]) -> Self:
        """Text files, by name, that are saved and replaced with the model."""
        self._files |= files
        return self

    def save(self, path: storage.Location) -> None:
        instance = self._instance
        stage = {
            "class": instance._public_name(),
            "timestamp": int(time.time() * 1000),
            "sparkVersion": pyspark.__version__,
            "sparktreeVersion": sparktree.__version__,
            "uid": instance.uid,
            "paramMap": {param.name: _as_json(value) for param, value in instance._paramMap.items()},
            "defaultParamMap": {param.name: value for param, value in instance._defaultParamMap.items()},
        }
        storage.write_model(
            path,
            instance._document() | {"stage": stage},
            self._sparkSession or _running_session(),
            overwrite=self.shouldOverwrite,
            keep_previous=self._keep_previous,
            files=self._files,
        )


class Reader(MLReader):
    def __init__(self, wanted: type[Saveable]) -> None:
        super().__init__()
        self._wanted = wanted

    def load(self, path: storage.Location) -> Any:
        text = storage.read_model_text(path, self._sparkSession or _running_session())
        origin = f"The model at {path}"
        try:
            document = json.loads(text)
            if document["version"] > VERSION:
                read_tree(text, origin)  # raises, with the advice to upgrade
            stage = document["stage"]
            instance = self._class_named(stage["class"], origin)._from_text(text, origin)
            instance._resetUid(stage["uid"])._setDefault(**_checked(instance, stage["defaultParamMap"]))
            return instance._set(**_checked(instance, stage["paramMap"]))
        except ModelError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise ModelError(
                f"{origin} is damaged or from a newer release ({cause}). Restore it or upgrade sparktree."
            ) from None

    def _class_named(self, name: str, origin: str) -> type[Saveable]:
        """Chosen among the classes that are already loaded: a file never causes an import."""
        candidates = [self._wanted]
        for candidate in candidates:
            if candidate._public_name() == name:
                return candidate
            candidates += candidate.__subclasses__()
        raise ModelError(f"{origin} is a {name}, not a {self._wanted.__name__}. Load it with its own class.")


def _running_session() -> SparkSession | None:
    try:
        return SparkSession.active()
    except PySparkRuntimeError:
        return None


def _as_json(value: Any) -> Any:
    """A JSON object has only strings for keys, but a class may be 1 or True."""
    if isinstance(value, dict):
        return {"pairs": [[key, _as_json(item)] for key, item in value.items()]}
    return value


def _from_json(value: Any) -> Any:
    return {key: _from_json(item) for key, item in value["pairs"]} if isinstance(value, dict) else value


def _checked(instance: Saveable, stored: dict[str, Any]) -> dict[str, Any]:
    return {name: instance._checked(name, _from_json(value)) for name, value in stored.items()}
