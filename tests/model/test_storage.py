import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import keenmeans as km

MODELS = Path(__file__).parents[1] / "models"
ROWS = np.random.default_rng(0).lognormal(size=(300, 3))


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (ROWS[:, 0], {}),
        (ROWS[:, :1], {"log": True, "scale": True, "objective": "absolute"}),
        (ROWS[:, 0] * 1e300, {}),
        (ROWS, {"objective": "cosine"}),
        (
            pd.DataFrame(ROWS, columns=["a", "é", '"']),
            {"log": True, "scale": True, "missing": "skip"},
        ),
        ((ROWS[:, 0] * 1e9).astype("datetime64[ms]"), {}),
    ],
)
@pytest.mark.parametrize("name", ["model.json", "model.NPZ"])
def test_round_trip(data, options, name, tmp_path):
    fit = km.cluster(data, 4, **options)
    fit.save(tmp_path / name)
    loaded = km.load(tmp_path / name)
    loaded.save(tmp_path / "model.json")
    json.loads((tmp_path / "model.json").read_text(), parse_constant=pytest.fail)
    assert np.array_equal(loaded.predict(data), fit.labels)
    assert np.array_equal(loaded.centers, fit.centers)
    assert loaded.summary().to_dict() == fit.summary().to_dict()
    assert [len(part) for part in loaded.groups(data)] == fit.sizes.tolist()
    with pytest.raises(AttributeError, match="predict"):
        _ = loaded.labels


@pytest.mark.parametrize("ending", ["json", "npz"])
def test_files_of_format_1_keep_opening(ending):
    column = km.load(MODELS / f"format-1-column.{ending}")
    table = km.load(MODELS / f"format-1-table.{ending}")
    assert (column.centers.tolist(), column.cost, column.predict([5.25, 5.26]).tolist()) == (
        [1.5, 9],
        2.5,
        [0, 1],
    )
    assert table.predict(pd.DataFrame({"y": [900, 1, np.nan], "x": [90, 1, 1]})).tolist() == [
        1,
        0,
        -1,
    ]
    assert table.summary().to_dict()["traits"][1] == ["high y", "high x"]


@pytest.mark.parametrize(
    "name",
    ["format-1-column.json", "format-1-table.json", "format-2-table.json", "format-3-table.json"],
)
def test_any_damaged_field_is_reported(name, tmp_path):
    fields, path = json.loads((MODELS / name).read_text()), tmp_path / "model.json"
    for field in fields:
        for damaged in [{key: value for key, value in fields.items() if key != field}] + [
            fields | {field: bad} for bad in ("x", [[1], 2], {})
        ]:
            path.write_text(json.dumps(damaged))
            with pytest.raises(ValueError, match=r"damaged|not a keenmeans model"):
                km.load(path)
    path.write_text(json.dumps(fields)[:-30])
    with pytest.raises(ValueError, match="damaged"):
        km.load(path)
    path.write_text(json.dumps(fields | {"version": 4}))
    with pytest.raises(ValueError, match="upgrade keenmeans"):
        km.load(path)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("column", {"objective": "cosine", "points": [[1], [1]]}, "does not go with"),
        ("column", {"objective": "kl", "time": True}, "do not go with"),
        ("column", {"objective": "kl", "lows": [-1, 8]}, "rules out"),
        ("column", {"objective": "absolute", "lows": None, "highs": None, "limits": None}, "lacks"),
        ("column", {"centers": [[9], [1.5]]}, "outside its class"),
        ("column", {"sizes": [1, 3]}, "one row"),
        ("column", {"costs": [0.5, 3]}, "do not add up"),
        ("column", {"weights": [0, 3]}, "no weight"),
        ("column", {"steps": -1}, "steps"),
        ("table", {"objective": "absolute"}, "does not go with"),
        ("table", {"objective": "cosine"}, "do not go with"),
        ("table", {"log": False}, "mapped back"),
        ("table", {"deviation": [1, 1]}, "mapped back"),
    ],
)
def test_fields_that_contradict_each_other_are_refused(name, change, message, tmp_path):
    fields = json.loads((MODELS / f"format-1-{name}.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(fields | change))
    with pytest.raises(ValueError, match=f"damaged.*{message}"):
        km.load(tmp_path / "model.json")


@pytest.mark.parametrize(
    "change",
    [{"pin_labels": [9]}, {"pins": None}, {"prices": None}, {"balance": -1}, {"max_size": [1]}],
)
def test_damaged_limits_are_refused(change, tmp_path):
    path = tmp_path / "model.json"
    km.cluster([[0, 0], [1, 1], [2, 2], [9, 9]], 2, balance=True).save(path)
    fields = json.loads(path.read_text()) | {"pins": [[2.0, 2.0]], "pin_labels": [0]}
    path.write_text(json.dumps(fields))
    assert km.load(path).predict([[2, 2], [2, 2.1]]).tolist() == [0, 1]
    path.write_text(json.dumps(fields | change))
    with pytest.raises(ValueError, match="damaged"):
        km.load(path)


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "model.json").write_text("old")
    fit = km.cluster([1, 2], 1)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*model\.json"):
        fit.save(tmp_path / "model.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_damaged_archive_is_refused_or_reads_the_same(tmp_path):
    whole, path = (MODELS / "format-1-table.npz").read_bytes(), tmp_path / "model.npz"
    centers, rng = km.load(MODELS / "format-1-table.npz").centers, np.random.default_rng(0)
    for at in range(0, len(whole), 7):
        for damaged in whole[:at], whole[:at] + rng.bytes(1) + whole[at + 1 :]:
            path.write_bytes(damaged)
            try:
                assert np.array_equal(km.load(path).centers, centers)
            except ValueError as error:
                assert "model.npz" in str(error)


@pytest.mark.parametrize(
    ("save", "change", "message"),
    [
        (np.savez, {"centers": np.array([{}], object)}, "not the plain array"),
        (np.savez, {"centers": np.array([["a", "b"]] * 2)}, "must be numbers"),
        (np.savez, {"header": np.array("[]")}, "damaged"),
        (np.savez_compressed, {}, "compressed"),
    ],
)
def test_an_archive_holds_plain_arrays_only(save, change, message, tmp_path):
    with np.load(MODELS / "format-1-table.npz") as arrays:
        save(tmp_path / "model.npz", **dict(arrays) | change)
    with pytest.raises(ValueError, match=message):
        km.load(tmp_path / "model.npz")


def test_an_oversized_file_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr("keenmeans.model.archive.MOST_BYTES", 100)
    (tmp_path / "model.npz").write_bytes(bytes(101))
    with pytest.raises(ValueError, match="at most"):
        km.load(tmp_path / "model.npz")


@pytest.mark.parametrize("ending", ["json", "npz"])
def test_a_table_of_format_3_keeps_opening(ending):
    fit = km.load(MODELS / f"format-3-table.{ending}")
    rows = pd.DataFrame(
        {"rate": [1e-4, np.nan, 0.02], "q": ["no", "yes", "yes"], "kind": [1, 1, 2]}
    )
    assert (fit.predict(rows).tolist(), fit.features) == (
        [0, 0, 1],
        ("rate", "q", "kind=1", "kind=2"),
    )
