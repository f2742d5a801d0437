"""Files saved by released versions, from the synthetic demo. Never make them again; add new ones beside them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import FIXTURES

import jaxface
from jaxface import InputError

EXPECTED = json.loads((FIXTURES / "expected-1.json").read_text())


def test_results_of_format_1_open_whole():
    results = jaxface.open_results(FIXTURES / "results-1.nc")
    jaxface.write_report(results, "out")
    np.testing.assert_allclose(pd.read_csv("out/headline.csv")[["accuracy", "low", "high"]], EXPECTED["headline"])
    assert {"weights", "curves", "embedding", "windows"} <= {path.stem for path in Path("out/figures").iterdir()}
    with pytest.raises(InputError, match="upgrade jaxface"):
        jaxface.write_report(results.assign_attrs(format_version=99), "newer")


def test_a_model_of_format_1_predicts_as_it_did():
    images = (np.arange(3 * 15 * 16).reshape(3, 15, 16) ** 2 % 251).astype(np.uint8)
    scores = jaxface.predict(FIXTURES / "model-1.npz", images).filter(like="score_")
    np.testing.assert_allclose(scores, EXPECTED["scores"], atol=1e-5)
