import json

import frozen
import numpy as np
import pytest
from support import FIXTURES

EXPECTED = json.loads((FIXTURES / "frozen.json").read_text())


@pytest.mark.parametrize("name", frozen.SWEEPS)
def test_results_have_not_changed(name):
    found = frozen.numbers(name)
    for key, values in EXPECTED[name].items():
        np.testing.assert_allclose(found[key], values, rtol=1e-3, atol=1e-5, err_msg=key)
