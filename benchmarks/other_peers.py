"""The study's sweep with `torch.func.vmap`, from the same initial weights."""

import by_hand
import jax
import numpy as np
import torch


def torch_vmap(data, seeds, rate, momentum, hidden, epochs):
    x, one_hot, test = map(torch.tensor, data)
    targets = 0.1 + 0.8 * one_hot
    init = by_hand.study_mlp(hidden, False).init
    keys = jax.vmap(lambda seed: jax.random.split(jax.random.key(seed))[0])(np.arange(seeds))
    params = [torch.tensor(np.array(p)) for p in jax.vmap(lambda key: init(key, x.shape[1], targets.shape[1]))(keys)]

    def forward(params, x):
        return torch.sigmoid(torch.sigmoid(x @ params[0].T + params[1]) @ params[2].T + params[3])

    gradients = torch.func.vmap(torch.func.grad(lambda params: ((forward(params, x) - targets) ** 2).mean()))
    velocities = gradients(params)
    for _ in range(epochs):
        for param, velocity, grad in zip(params, velocities, gradients(params), strict=True):
            velocity.lerp_(grad, 1 - momentum)
            param.add_(velocity, alpha=-rate)
    return torch.func.vmap(forward, (0, None))(params, test).argmax(-1).numpy()
