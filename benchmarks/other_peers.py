"""The same sweep as a scikit-learn loop and with `torch.func.vmap`."""

import itertools
import warnings

import numpy as np


def scikit_learn(data, runs, hidden, epochs):
    """Its nearest match: logistic units, full-batch momentum, and linear outputs under the squared error."""
    from sklearn.neural_network import MLPRegressor

    x, targets, test, _ = data
    fixed = {"solver": "sgd", "alpha": 0, "batch_size": len(x), "shuffle": False, "nesterovs_momentum": False}
    for seed, rate, momentum in runs:
        model = MLPRegressor(
            hidden_layer_sizes=(hidden,), activation="logistic", learning_rate_init=min(rate, 0.3) * (1 - momentum),
            momentum=momentum, max_iter=epochs, n_iter_no_change=epochs, random_state=seed, **fixed,
        )  # fmt: skip
        with warnings.catch_warnings(action="ignore"):
            model.fit(x, targets).predict(test)


def torch_vmap(data, seeds, rates, momenta, hidden, epochs):
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    x, targets, test = (torch.tensor(array, device=device) for array in data[:3])
    grid = np.array(list(itertools.product(range(seeds), rates, momenta)), np.float32)
    rate, momentum = torch.tensor(grid[:, 1:].T, device=device)
    shapes = (hidden, x.shape[1]), (hidden,), (targets.shape[1], hidden), (targets.shape[1],)
    params = [(2 * torch.rand(len(grid), *shape, device=device) - 1) * (i > 1) for i, shape in enumerate(shapes)]

    def forward(params, x):
        return torch.sigmoid(torch.sigmoid(x @ params[0].T + params[1]) @ params[2].T + params[3])

    gradients = torch.func.vmap(torch.func.grad(lambda params: ((forward(params, x) - targets) ** 2).mean()))
    velocities = gradients(params)
    for _ in range(epochs):
        for param, velocity, grad in zip(params, velocities, gradients(params), strict=True):
            shape = (-1, *[1] * (param.ndim - 1))
            velocity.lerp_(grad, 1 - momentum.view(shape))
            param.addcmul_(velocity, rate.view(shape), value=-1)
    return torch.func.vmap(forward, (0, None))(params, test).argmax(-1).cpu()
