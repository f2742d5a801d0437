"""The parts of the sweep `best` against their peers, and the whole of it."""

import numpy as np
from common import cmu_archive, fresh_folder, main, process, race, row, shaded, table

import jaxface

MEAN = [0.485, 0.456, 0.406]
STD = [0.229, 0.224, 0.225]


def dinov2():
    """It needs `torch` and `transformers`."""
    import torch
    from transformers import AutoModel

    from jaxface.transforms.dinov2.features import Dinov2
    from jaxface.transforms.dinov2.weights import DEFAULT

    images = jaxface.load(cmu_archive()).images(112, 112)[:256]
    inputs = torch.tensor(np.float32(images / 255))[:, None].repeat(1, 3, 1, 1)
    inputs = (inputs - torch.tensor(MEAN)[:, None, None]) / torch.tensor(STD)[:, None, None]
    table("256 images of 112×112", "jaxface s", "transformers s", "times faster")
    for layer in (6, 12):
        model = AutoModel.from_pretrained(DEFAULT, num_hidden_layers=layer)

        def theirs(model=model, layer=layer):
            with torch.inference_mode():
                outputs = [model(batch, output_hidden_states=True) for batch in inputs.split(16)]
            return torch.cat([out.last_hidden_state if layer == 12 else out.hidden_states[-1] for out in outputs])

        step = Dinov2(layer=(layer,))
        ours, peer = race({"ours": lambda step=step: step.apply({}, images), "theirs": theirs}, 1).values()
        np.testing.assert_allclose(step.apply({}, images).reshape(256, 64, -1), theirs()[:, 1:], atol=0.01)
        row(f"{layer} layers", ours, peer, peer / ours)


def best():
    """Whole commands on CMU, each with an empty cache."""
    table("sweep", "s", "peak MB")
    for name in ("best", "pose-convnet", "best-pose", "leaderboard"):
        arguments = ["run", name, "--data", cmu_archive(), "--out", fresh_folder()]
        elapsed, memory, _ = process("-m", "jaxface", *arguments, cache=fresh_folder())
        row(name, elapsed, round(memory))


def distinct_faces(count):
    """An .npz of synthetic faces of 48×48, cropped so that a detector finds them all."""
    rng = np.random.default_rng(0)
    drawn = jaxface.load("demo").where({"pose": "straight", "eyes": "open"}).images(48, 48, "face", margin=0.1)
    rows = rng.integers(len(drawn), size=count)
    path = fresh_folder() / "faces.npz"
    np.savez(path, images=shaded(drawn[rows], rng), label=rows % 7, subject=np.arange(count) % 40)
    return path


def best_on_many_images():
    """The peak memory, with a fifth of the people held out. It stops at layers 1 and 2, which take as much."""
    keys = ["split.test_fraction=0.2", "data.mirrored=keep", "features.layer=[1,1,2]"]
    arguments = ["run", "best", "--data", distinct_faces(36_000), *(f"--set={key}" for key in keys)]
    elapsed, memory, _ = process("-m", "jaxface", *arguments, "--out", fresh_folder(), cache=fresh_folder())
    table("images", "s", "peak MB")
    row("36,000", elapsed, round(memory))


if __name__ == "__main__":
    main(dinov2, best, best_on_many_images)
