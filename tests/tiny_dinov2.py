"""A tiny DINOv2 with random weights. Running this file records what `transformers` makes of it."""

import json
import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

WIDTH, LAYERS = 8, 3
CONFIG = {"model_type": "dinov2", "hidden_size": WIDTH, "num_hidden_layers": LAYERS, "num_attention_heads": 2}
CONFIG |= {"patch_size": 14, "image_size": 70}
# NumPy promises the same numbers from this older generator in every version.
IMAGES = np.random.RandomState(0).randint(0, 256, (2, 28, 56, 3)).astype(np.uint8)


def save(folder):
    shapes = {"embeddings.cls_token": (1, 1, WIDTH), "embeddings.mask_token": (1, WIDTH)}
    shapes["embeddings.position_embeddings"] = (1, 26, WIDTH)
    layers = {"embeddings.patch_embeddings.projection": (WIDTH, 3, 14, 14), "layernorm": (WIDTH,)}
    for block in (f"encoder.layer.{number}" for number in range(LAYERS)):
        shapes |= {f"{block}.layer_scale{side}.lambda1": (WIDTH,) for side in (1, 2)}
        layers |= {f"{block}.norm{side}": (WIDTH,) for side in (1, 2)}
        for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
            layers[f"{block}.attention.{name}"] = (WIDTH, WIDTH)
        layers |= {f"{block}.mlp.fc1": (4 * WIDTH, WIDTH), f"{block}.mlp.fc2": (WIDTH, 4 * WIDTH)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    rng = np.random.RandomState(1)
    arrays = {
        name: np.float32(rng.normal(0, 0.05 if len(shape) == 4 else 0.5, shape)) for name, shape in shapes.items()
    }
    folder.mkdir()
    save_file(arrays, folder / "model.safetensors", {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(CONFIG))
    return folder


def normalised(images):
    import torch

    levels = images.reshape(*images.shape[:3], -1) / 255
    return torch.tensor(np.float32((levels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225])).permute(0, 3, 1, 2)


if __name__ == "__main__":
    from transformers import AutoModel

    with tempfile.TemporaryDirectory() as scratch:
        model = AutoModel.from_pretrained(save(Path(scratch, "tiny")))
        colour, grey = (model(normalised(images), output_hidden_states=True) for images in (IMAGES, IMAGES[..., 0]))
    tokens = {"last": colour.last_hidden_state, "layer 2": colour.hidden_states[2]}
    tokens["layer 2 of grey"] = grey.hidden_states[2]
    rounded = {name: values.detach().double().numpy().round(6).tolist() for name, values in tokens.items()}
    (Path(__file__).parent / "fixtures" / "dinov2.json").write_text(json.dumps(rounded) + "\n")
