"""Files saved by released versions, from the synthetic demo. Never make them again; add new ones beside them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from support import FIXTURES

import jaxface
from jaxface import InputError
from jaxface.results.io import encode_results

IMAGES = (np.arange(3 * 15 * 16).reshape(3, 15, 16) ** 2 % 251).astype(np.uint8)
EXPECTED = json.loads((FIXTURES / "expected-1.json").read_text())


def test_results_of_format_1_open_whole():
    results = jaxface.open_results(FIXTURES / "results-1.nc")
    jaxface.write_report(results, "out")
    np.testing.assert_allclose(pd.read_csv("out/headline.csv")[["accuracy", "low", "high"]], EXPECTED["headline"])
    assert {"weights", "curves", "embedding", "windows"} <= {path.stem for path in Path("out/figures").iterdir()}
    with pytest.raises(InputError, match="upgrade jaxface"):
        jaxface.write_report(results.assign_attrs(format_version=99), "newer")


def test_every_variable_of_format_1_keeps_its_values_and_survives_saving():
    raw = xr.load_dataset(FIXTURES / "results-1.nc")
    opened = jaxface.open_results(FIXTURES / "results-1.nc")
    Path("again.nc").write_bytes(encode_results(opened))
    for results in (opened, jaxface.open_results("again.nc")):
        for name, variable in raw.variables.items():
            xr.testing.assert_identical(results.variables[name], variable)
        assert results.attrs == raw.attrs | {"format_version": 2, "metric": "accuracy"}


def test_a_model_of_format_1_predicts_as_it_did():
    scores = jaxface.predict(FIXTURES / "model-1.npz", IMAGES).filter(like="score_")
    np.testing.assert_allclose(scores, EXPECTED["scores"], atol=1e-5)


@pytest.mark.parametrize("task", ["classes", "values"])
def test_results_and_models_of_format_2_open_whole(task):
    expected = json.loads((FIXTURES / "expected-2.json").read_text())[task]
    results = jaxface.open_results(FIXTURES / f"results-2-{task}.nc")
    assert set(expected["variables"]) <= set(results.variables)
    jaxface.write_report(results, "out")
    np.testing.assert_allclose(pd.read_csv("out/headline.csv")[["value", "low", "high"]], expected["headline"])
    outputs = jaxface.predict(FIXTURES / f"model-2-{task}.npz", IMAGES).select_dtypes("number")
    np.testing.assert_allclose(outputs, expected["outputs"], atol=1e-4)
