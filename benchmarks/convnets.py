"""The built-in convnet, warm, against eager PyTorch with `channels_last` and fused Adam. It needs `torch`."""

from functools import partial

import jax
import numpy as np
import torch
from common import agreement, main, quietly, race, row, synthetic, table
from torch import nn
from training import arrays, predictions

import jaxface
from jaxface.networks import convnet
from jaxface.training import loop

SEEDS = 2
EPOCHS = 3
CLASSES = 4
TRAIN = 2232
SIZE = (48, 48)


def start_of(seed, channels):
    """jaxface's initial weights and its order for each epoch, so that both sides give the same predictions."""
    init_key, train_key = loop.keys(seed)
    layers = jax.tree.map(np.array, convnet.init(init_key, SIZE, CLASSES, channels))
    shuffle_keys = [jax.random.split(jax.random.fold_in(train_key, epoch))[0] for epoch in range(EPOCHS)]
    orders = [np.argsort(np.asarray(jax.random.bits(key, (TRAIN,))) >> 1, kind="stable") for key in shuffle_keys]
    return layers, orders


def torch_module(layers):
    *convolutions, last = layers
    modules = []
    for layer in convolutions:
        kernels = torch.tensor(layer.weights).reshape(len(layer.weights), 3, 3, -1).permute(0, 3, 1, 2)
        convolution = nn.Conv2d(kernels.shape[1], len(kernels), 3, padding=1)
        convolution.load_state_dict({"weight": kernels, "bias": torch.tensor(layer.bias)})
        modules += [convolution, nn.MaxPool2d(2), nn.ReLU()]
    head = nn.Linear(*last.weights.T.shape)
    head.load_state_dict({"weight": torch.tensor(last.weights), "bias": torch.tensor(last.bias)})
    return nn.Sequential(*modules).to(memory_format=torch.channels_last), head


def torch_sweep(images, labels, starts, batch_size):
    x = torch.tensor(images).float()[:, None]
    x = (x - x.mean((2, 3), keepdim=True)) / x.std((2, 3), correction=0, keepdim=True)
    x = x.contiguous(memory_format=torch.channels_last)
    labels = torch.tensor(labels)
    predicted = []
    for layers, orders in starts:
        body, head = torch_module(layers)

        def outputs(rows, body=body, head=head):
            return head(body(rows).permute(0, 2, 3, 1).flatten(1))

        optimizer = torch.optim.Adam([*body.parameters(), *head.parameters()], fused=True)
        for order in orders:
            for rows in torch.tensor(order).split(batch_size):
                optimizer.zero_grad()
                nn.functional.cross_entropy(outputs(x[rows]), labels[rows]).backward()
                optimizer.step()
        with torch.inference_mode():
            predicted.append(torch.cat([outputs(rows) for rows in x[TRAIN:].split(128)]).argmax(1).numpy())
    return np.stack(predicted)


def against_torch():
    faces = jaxface.load(synthetic(TRAIN * 5 // 4, *SIZE, people=5))
    faces = faces.take(np.argsort(faces.table["subject"].to_numpy(), kind="stable"))
    images, labels = arrays(faces, "pose", SIZE)
    table("channels; batch", "jaxface s", "PyTorch s", "times faster", "same predictions")
    for channels, batch_size in (((16, 32, 64), 32), ((32, 64, 128), 64)):
        sweep = {
            "seeds": SEEDS,
            "data.label": "pose",
            "split.test_subjects": ["4"],
            "model": {"kind": "convnet", "channels": [list(channels)]},
            "train": {"epochs": EPOCHS, "batch_size": batch_size},
        }
        ours = partial(jaxface.run, sweep, faces)
        theirs = partial(torch_sweep, images, labels, [start_of(seed, channels) for seed in range(SEEDS)], batch_size)
        mine, peer = race({"ours": ours, "theirs": theirs}, 1).values()
        row(f"{channels}; {batch_size}", mine, peer, peer / mine, agreement(predictions(quietly(ours)), theirs()))


if __name__ == "__main__":
    main(against_torch)
