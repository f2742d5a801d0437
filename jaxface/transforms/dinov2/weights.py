"""DINOv2's weights, from a folder or from the Hugging Face hub, in the layout that `transformers` saves."""

import hashlib
import json
import os
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from jaxface.base.errors import InputError
from jaxface.data.storage.cache import cached, stamp
from jaxface.transforms.dinov2.vit import Affine, Block

DEFAULT = "facebook/dinov2-small"
DEFAULT_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
_FILES = ("config.json", "model.safetensors")


class Checkpoint(NamedTuple):
    """A checked folder of weights, and what its configuration says."""

    folder: Path
    sha256: str
    layers: int
    heads: int
    width: int
    patch: int


class Weights(NamedTuple):
    """The arrays of `blocks` are stacked over the layers."""

    patch: Affine
    class_token: np.ndarray
    positions: np.ndarray
    blocks: Block
    final_norm: Affine


def find(name: str) -> Checkpoint:
    """The weights in the folder `name`, or else under `JAXFACE_MODELS`, or else of the hub's model `name`."""
    places = [Path(name).expanduser()]
    if models := os.environ.get("JAXFACE_MODELS"):
        places += [Path(models, name), Path(models, name.rpartition("/")[2])]
    folder = next((place for place in places if (place / _FILES[1]).is_file()), None) or _download(name)
    try:
        config = json.loads((folder / _FILES[0]).read_bytes())
        sizes = [config[key] for key in ("num_hidden_layers", "num_attention_heads", "hidden_size", "patch_size")]
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{folder} needs the config.json of its DINOv2 beside the weights ({error!r}).") from None
    if config.get("model_type") != "dinov2" or config.get("use_swiglu_ffn"):
        raise InputError(f"features.weights = {name!r} is not DINOv2 small, base or large without registers.")
    checksum = _checksum(folder / _FILES[1])
    if name == DEFAULT and checksum != DEFAULT_SHA256:
        raise InputError(f"{folder / _FILES[1]} does not have the checksum of {DEFAULT}; delete it, and run again.")
    return Checkpoint(folder, checksum, *sizes)


@lru_cache(maxsize=1)
def load(checkpoint: Checkpoint) -> Weights:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    path = checkpoint.folder / _FILES[1]
    try:
        arrays = {name.removeprefix("dinov2."): np.float32(array) for name, array in load_file(path).items()}
        return _arrange(arrays, checkpoint)
    except (SafetensorError, KeyError, TypeError) as error:
        raise InputError(f"cannot read {path} ({error!r}): it is damaged, or not DINOv2's weights.") from None


def _arrange(arrays: dict, checkpoint: Checkpoint) -> Weights:
    def affine(name: str, scale: str | None = None) -> Affine:
        gain = arrays[f"{scale}.lambda1"] if scale else np.float32(1)
        return Affine(np.ascontiguousarray(arrays[f"{name}.weight"].T * gain), arrays[f"{name}.bias"] * gain)

    def block(name: str) -> Block:
        parts = [affine(f"{name}.attention.attention.{part}") for part in ("query", "key", "value")]
        return Block(
            attention_norm=affine(f"{name}.norm1"),
            query_key_value=Affine(*(np.concatenate(pieces, axis=-1) for pieces in zip(*parts, strict=True))),
            attention_out=affine(f"{name}.attention.output.dense", f"{name}.layer_scale1"),
            mlp_norm=affine(f"{name}.norm2"),
            mlp_in=affine(f"{name}.mlp.fc1"),
            mlp_out=affine(f"{name}.mlp.fc2", f"{name}.layer_scale2"),
        )

    convolution = "embeddings.patch_embeddings.projection"
    patch_weights = arrays[f"{convolution}.weight"].transpose(2, 3, 1, 0).reshape(-1, checkpoint.width)
    class_position, *patch_positions = arrays["embeddings.position_embeddings"][0]
    side = round(len(patch_positions) ** 0.5)
    blocks = [block(f"encoder.layer.{number}") for number in range(checkpoint.layers)]
    return Weights(
        patch=Affine(patch_weights, arrays[f"{convolution}.bias"]),
        class_token=arrays["embeddings.cls_token"][0, 0] + class_position,
        positions=np.reshape(patch_positions, (side, side, -1)),
        blocks=jax.tree.map(lambda *layers: np.stack(layers), *blocks),
        final_norm=affine("layernorm"),
    )


def _download(name: str) -> Path:
    """The hub is asked only if its cache lacks the files."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        paths = [try_to_load_from_cache(name, file) for file in _FILES]
        if not all(isinstance(path, str) for path in paths):
            paths = [hf_hub_download(name, file) for file in _FILES]
    except Exception as error:  # the hub's client raises those of whichever HTTP library it has
        raise InputError(
            f"features.weights = {name!r} is no folder of weights, and could not be downloaded "
            f"({type(error).__name__}). Fetch config.json and model.safetensors from huggingface.co/{name} on a "
            f"machine that is online, and name their folder, or put it under JAXFACE_MODELS as {Path(name).name}."
        ) from None
    return Path(str(paths[1])).parent


def _checksum(path: Path) -> str:
    def compute() -> dict[str, np.ndarray]:
        with path.open("rb") as file:
            return {"sha256": np.array(hashlib.file_digest(file, "sha256").hexdigest())}

    return str(cached(("sha256", stamp([path])), compute)["sha256"])
