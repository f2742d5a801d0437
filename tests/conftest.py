import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

# Before anything is imported: the tests share a cache of their own, and allow no silent broadcasting of ranks.
if "PYTEST_XDIST_WORKER" not in os.environ:
    CACHE = tempfile.TemporaryDirectory()
    os.environ["JAXFACE_CACHE"] = CACHE.name
    os.environ["JAX_COMPILATION_CACHE_DIR"] = f"{CACHE.name}/compiled"
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
os.environ["JAX_NUMPY_RANK_PROMOTION"] = "raise"
# The tests' data is tiny, so their time goes into compiling. XLA's own passes stay on, and LLVM's are off.
os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} --xla_backend_optimization_level=0".strip()
os.environ["MPLBACKEND"] = "agg"
os.environ["HF_HUB_OFFLINE"] = "1"

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def one_device_for_each_core():
    from jaxface.compute import devices

    devices.mesh()


@pytest.fixture(scope="session", autouse=True)
def no_download_of_the_detector():
    from jaxface.data.storage import download

    download.YUNET_URL = "no address, since tests download nothing"


@pytest.fixture(scope="session")
def demo():
    import jaxface

    return jaxface.load("demo")


def real_data(name):
    archive = Path(os.environ.get("JAXFACE_DATA", ""), name)
    if not archive.is_file():
        pytest.skip(f"JAXFACE_DATA names no folder with {name}")
    return archive


@pytest.fixture(scope="session")
def cmu():
    return real_data("faces.tar.gz")


@pytest.fixture(scope="session")
def pointing04():
    return real_data("pointing04.tar.gz")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def hostile(demo, tmp_path_factory):
    """The folder of a run whose classes, people and variants have names that a format might obey."""
    import numpy as np
    from support import HOSTILE, from_arrays

    import jaxface

    rows = np.arange(0, 480, 5)
    faces = from_arrays(
        demo.images(15, 16)[rows], label=np.array(HOSTILE)[rows % 6], subject=np.array(HOSTILE)[rows // 80]
    )
    variants = [
        {"name": name, "model.kind": "knn", "projection.kind": "pca", "projection.dims": [2, i + 3]}
        for i, name in enumerate(HOSTILE)
    ]
    variants[0] = {"name": HOSTILE[0], "train.epochs": 5}
    out = tmp_path_factory.mktemp("hostile")
    jaxface.run({"title": " ".join(HOSTILE), "seeds": 2, "split.folds": 3, "variant": variants}, faces, out=out)
    return out


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield (launched := playwright.chromium.launch(executable_path=chromium))
        launched.close()
