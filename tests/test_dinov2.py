"""DINOv2 against `transformers`, whose outputs for a tiny random model are in `fixtures/dinov2.json`."""

import json
from pathlib import Path

import numpy as np
import pytest
import tiny_dinov2
from support import FIXTURES

import jaxface
from jaxface import InputError
from jaxface.config.files import read_sweep
from jaxface.transforms.dinov2 import weights
from jaxface.transforms.dinov2.features import Dinov2

EXPECTED = {name: np.array(values) for name, values in json.loads((FIXTURES / "dinov2.json").read_text()).items()}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return str(tiny_dinov2.save(tmp_path_factory.mktemp("models") / "tiny"))


def test_tokens_equal_those_of_transformers(folder):
    tokens = np.concatenate([EXPECTED["last"], EXPECTED["layer 2"]], axis=2)
    patches = tokens[:, 1:].reshape(2, 2, 4, -1)
    for pooling, expected in [
        ("patches", patches),
        ("class", tokens[:, 0]),
        ("mean", tokens[:, 1:].mean(axis=1)),
        (2, patches.reshape(2, 1, 2, 2, 2, -1).mean(axis=(2, 4))),
    ]:
        step = Dinov2(folder, (3, 2), pooling)
        np.testing.assert_allclose(step.apply({}, tiny_dinov2.IMAGES), expected, atol=2e-4)
        assert step.output_shape(tiny_dinov2.IMAGES.shape[1:], 2) == expected.shape[1:]
    grey = Dinov2(folder, (2,), "class").apply({}, tiny_dinov2.IMAGES[..., 0])
    np.testing.assert_allclose(grey, EXPECTED["layer 2 of grey"][:, 0], atol=2e-4)


def test_the_real_weights_equal_transformers():
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    images = jaxface.load("demo").images(112, 112)[:2]
    with torch.no_grad():
        model = transformers.AutoModel.from_pretrained(weights.DEFAULT)
        expected = model(tiny_dinov2.normalised(images), output_hidden_states=True).hidden_states[6]
    np.testing.assert_allclose(Dinov2().apply({}, images).reshape(2, 64, -1), expected[:, 1:], atol=2e-3)


def test_a_sweep_keeps_its_features_on_disk_and_exports(folder, demo, monkeypatch):
    monkeypatch.setenv("JAXFACE_MODELS", str(Path(folder).parent))
    faces = demo.where({"eyes": "open", "expression": "sad"})
    sweep = {"image": {"height": 28, "width": 30}, "features": {"kind": "dinov2", "weights": "me/tiny", "layer": 1}}
    results = jaxface.run(sweep | {"model.kind": "ridge"}, faces)
    assert results["test_accuracy"].mean() > 0.4  # chance is 0.25, and the weights are random
    model = jaxface.export(results, "m.npz", data=faces)
    assert (jaxface.predict("m.npz", faces)["label"] == faces.table["pose"]).mean() > 0.9
    assert set(model.arrays) == {"coefficients", "intercept"}
    monkeypatch.setattr(Dinov2, "apply_together", None)
    jaxface.run(sweep | {"model.kind": "knn"}, faces)


def test_layers_share_one_pass_and_get_their_own_features(folder, demo, monkeypatch):
    faces = demo.where({"eyes": "sunglasses", "expression": "sad"})
    features = {"kind": "dinov2", "weights": folder, "layer": [1, 3], "pooling": ["patches", 1]}
    sweep = {"image": {"height": 28, "width": 28}, "features": features, "model.kind": "ridge", "split.select": "none"}
    passes = []
    apply_together = Dinov2.apply_together

    def recorded(steps, x):
        passes.append(dict(zip(steps, apply_together(steps, x), strict=True)))
        return list(passes[-1].values())

    with monkeypatch.context() as patch:
        patch.setattr(Dinov2, "apply_together", staticmethod(recorded))
        jaxface.run(sweep, faces)
    assert [len(results) for results in passes] == [4]
    for step, found in passes[0].items():
        np.testing.assert_allclose(found, step.apply({}, faces.images(28, 28)), atol=1e-5)


def test_pooling_follows_the_number_of_images_and_an_export_keeps_it(folder, demo, monkeypatch):
    faces = demo.where({"eyes": "open", "expression": "sad"})
    two_cells_across = 4 * 2 * 8
    monkeypatch.setattr(
        "jaxface.transforms.dinov2.features._MOST_PRODUCTS",
        len(faces) * two_cells_across * min(len(faces), two_cells_across),
    )
    features = {"kind": "dinov2", "weights": folder, "layer": 1}
    results = jaxface.run({"image": {"height": 112, "width": 56}, "features": features, "model.kind": "ridge"}, faces)
    assert len(jaxface.export(results, "m.npz", data=faces).arrays["coefficients"]) == two_cells_across
    assert len(jaxface.predict("m.npz", faces.images()[:2])) == 2


def test_a_folder_of_weights_is_relative_to_the_sweep_file(folder):
    sweep = Path(folder).parent / "a.toml"
    sweep.write_text("features.kind = 'dinov2'\nfeatures.weights = 'tiny'\n")
    assert read_sweep(sweep).rows[0].setting.features["weights"] == folder


def test_missing_wrong_or_shallow_weights_say_what_to_do(folder, monkeypatch, tmp_path):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(InputError, match=r"could not be downloaded.*JAXFACE_MODELS"):
        weights.find("nobody/nothing")
    with pytest.raises(InputError, match="has 3 layers"):
        Dinov2(folder).output_shape((28, 28), 1)
    monkeypatch.setenv("JAXFACE_MODELS", str(tiny_dinov2.save(tmp_path / "dinov2-small").parent))
    with pytest.raises(InputError, match="checksum"):
        weights.find(weights.DEFAULT)
