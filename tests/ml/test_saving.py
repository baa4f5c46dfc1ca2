import errno
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from sparktree import (
    C45ClassificationModel,
    CARTClassificationModel,
    ModelError,
    ParameterError,
    Tree,
    storage,
)
from sparktree.ml.models import TreeModel
from tests.ml.tables import KINDS, customers, estimator_of


@pytest.fixture(scope="module")
def old():
    return estimator_of("cart", maxDepth=1).fit(customers())


@pytest.fixture(scope="module")
def new():
    return estimator_of("cart", maxDepth=3).fit(customers())


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def edit(folder, change):
    """Leave a document that has no checksum, so that it is the content that gets judged."""
    document = json.loads((folder / "tree.json").read_text())
    del document["sha256"]
    change(document)
    (folder / "tree.json").write_text(json.dumps(document))


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_and_its_estimator_load_as_they_were_saved(kind, tmp_path):
    estimator = estimator_of(kind, leafCol="葉", maxDepth=None)
    model = estimator.fit(customers())

    for saved, folder in ((estimator, tmp_path / "estimator"), (model, tmp_path / "new" / "model [1]")):
        saved.save(folder)
        loaded = type(saved).load(str(folder))

        assert (type(loaded), loaded.uid) == (type(saved), saved.uid)
        assert loaded.extractParamMap() == saved.extractParamMap()
        assert loaded.isSet("leafCol") and not loaded.isSet("seed")
        metadata = json.loads((folder / "metadata" / "part-00000").read_text())
        assert metadata["class"] == f"sparktree.{type(saved).__name__}"
    assert loaded.tree == model.tree == Tree.load(folder) == TreeModel.load(f"file://{folder}").tree
    assert set(contents(folder)) == {"tree.json", "metadata/part-00000"}


@pytest.mark.parametrize(("no", "yes"), [(0, 1), (False, True), ("0", "1"), (-1, 2)])
def test_classes_keep_their_type_as_keys(no, yes, tmp_path):
    rows = customers()
    rows["label"] = rows.label.map({0: no, 1: yes})
    params = {"priors": {no: 0.4, yes: 0.6}, "classWeight": {yes: 2.0}, "lossMatrix": {yes: {no: 3.0}}}
    estimator_of("cart", **params).fit(rows).setThresholds([0.3, 0.7]).save(tmp_path)

    loaded = CARTClassificationModel.load(tmp_path)

    assert repr({name: loaded.getOrDefault(name) for name in params}) == repr(params)
    assert Tree.load(tmp_path).thresholds == loaded.tree.thresholds == (0.3, 0.7)


def test_a_model_is_replaced_only_when_asked(old, new, tmp_path):
    old.save(tmp_path)

    with pytest.raises(ModelError, match="overwrite"):
        new.save(tmp_path)
    assert Tree.load(tmp_path) == old.tree

    new.write().overwrite().save(tmp_path)
    assert Tree.load(tmp_path) == new.tree != old.tree


@pytest.mark.parametrize("name", ["thesis.txt", "tree.json", "metadata/part-00000", ".git/HEAD"])
def test_a_folder_that_is_no_model_is_never_replaced(name, new, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"mine": true}')

    with pytest.raises(ModelError, match="something other than"):
        new.write().overwrite().save(tmp_path)
    with pytest.raises(ModelError, match="is a file"):
        new.write().overwrite().save(tmp_path / name)

    assert contents(tmp_path) == {name: b'{"mine": true}'}


def test_an_empty_path_does_not_mean_the_working_folder(new):
    with pytest.raises(ParameterError, match="folder"):
        new.write().overwrite().save("")


def test_the_previous_model_is_kept_with_its_files(old, new, tmp_path):
    old.write().withFiles({"report.html": "古い", "run.json": "{}"}).save(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")

    new.write().overwrite().keepPrevious().withFiles({"report.html": "new"}).save(tmp_path)

    assert (Tree.load(tmp_path), TreeModel.load(tmp_path / "previous").tree) == (new.tree, old.tree)
    files = contents(tmp_path)
    assert (files["report.html"], files["previous/report.html"]) == (b"new", "古い".encode())
    assert files["notes.txt"] == b"mine"
    assert "run.json" not in files and "previous/run.json" in files


@pytest.mark.parametrize("name", ["../outside", "tree.json", "metadata", ""])
def test_an_extra_file_cannot_leave_the_folder_or_replace_the_model(name, new, tmp_path):
    with pytest.raises(ParameterError, match="cannot be named"):
        new.write().withFiles({name: "text"}).save(tmp_path / "model")

    assert contents(tmp_path) == {}


def test_a_damaged_model_can_be_replaced_but_never_becomes_the_previous(old, new, tmp_path):
    old.save(tmp_path)
    new.write().overwrite().keepPrevious().save(tmp_path)
    (tmp_path / "tree.json").write_text("")

    new.write().overwrite().keepPrevious().save(tmp_path)

    assert (Tree.load(tmp_path), Tree.load(tmp_path / "previous")) == (new.tree, old.tree)


def test_a_full_disk_changes_nothing(old, new, tmp_path, monkeypatch):
    old.write().withFiles({"report.html": "old"}).save(tmp_path)
    before = contents(tmp_path)

    def no_space(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(OSError, match="No space"):
        new.write().overwrite().save(tmp_path)
    with pytest.raises(OSError, match="No space"):
        storage.write_file(tmp_path / "report.html", "new")

    assert contents(tmp_path) == before


def test_a_reader_always_finds_a_whole_model_during_saves(old, new, tmp_path):
    old.save(tmp_path)
    whole = {old.numNodes, new.numNodes}

    with ThreadPoolExecutor(1) as pool:
        saving = pool.submit(lambda: [each.write().overwrite().save(tmp_path) for each in [new, old] * 10])
        seen = {len(Tree.load(tmp_path).nodes)}
        while not saving.done():
            seen.add(len(Tree.load(tmp_path).nodes))

    saving.result()
    assert seen <= whole


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:200] + b"\xff" + content[201:],
        lambda content: content.replace(b'"rows":300', b'"rows":301'),
        lambda content: b"[]",
    ],
    ids=["empty", "cut short", "not text", "one digit", "other JSON"],
)
@pytest.mark.parametrize("load", [Tree.load, CARTClassificationModel.load])
def test_a_damaged_model_is_refused(load, damage, new, tmp_path):
    new.save(tmp_path)
    file = tmp_path / "tree.json"
    file.write_bytes(damage(file.read_bytes()))

    with pytest.raises(ModelError, match="damaged"):
        load(tmp_path)


@pytest.mark.parametrize("load", [Tree.load, CARTClassificationModel.load])
def test_an_absent_or_newer_model_is_refused(load, new, tmp_path):
    with pytest.raises(ModelError, match="no sparktree model"):
        load(tmp_path / "absent")

    new.save(tmp_path)
    edit(tmp_path, lambda document: document.update(version=99))
    with pytest.raises(ModelError, match="Upgrade sparktree"):
        load(tmp_path)


def test_a_model_of_another_kind_is_named(new, tmp_path):
    new.save(tmp_path)

    with pytest.raises(ModelError, match=r"is a sparktree\.CARTClassificationModel"):
        C45ClassificationModel.load(tmp_path)


def test_loading_imports_nothing_that_the_file_names(new, tmp_path):
    new.save(tmp_path)
    edit(tmp_path, lambda document: document["stage"].update({"class": "tabnanny.Whitespace"}))

    with pytest.raises(ModelError, match="tabnanny"):
        TreeModel.load(tmp_path)

    assert "tabnanny" not in sys.modules
