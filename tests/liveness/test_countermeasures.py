import numpy as np
import pytest
from clips import DEMO

import avbio
from avbio.liveness.countermeasures import COUNTERMEASURES


def test_a_new_countermeasure_changes_no_stored_model(tmp_path, monkeypatch):
    expected = avbio.check_liveness(DEMO)
    avbio.load_model().save(tmp_path / "model.npz")
    monkeypatch.setitem(COUNTERMEASURES, "mask", COUNTERMEASURES["puppet"])
    assert avbio.check_liveness(DEMO, model=tmp_path / "model.npz") == expected


def test_a_model_with_a_feature_of_a_later_release_asks_for_an_upgrade(tmp_path):
    avbio.load_model().save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as arrays:
        (name,) = (each for each in arrays if each.endswith("/dub/features"))
        np.savez(tmp_path / "later.npz", **{**arrays, name: ["correlation", "blinks"]})
    with pytest.raises(avbio.StoredFileError, match="Upgrade avbio"):
        avbio.load_model(tmp_path / "later.npz")
