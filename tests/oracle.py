"""The MLP study in plain float64 NumPy, with its gradients derived by hand."""

import numpy as np

ACTIVATIONS = {
    "logistic": (lambda z: 1 / (1 + np.exp(-z)), lambda h: h * (1 - h)),
    "tanh": (np.tanh, lambda h: 1 - h * h),
    "relu": (lambda z: np.maximum(z, 0), lambda h: h > 0),
}


def forward(theta, x, activation):
    layers = [x]
    for w, b in zip(theta[:-2:2], theta[1:-2:2], strict=True):
        layers.append(ACTIVATIONS[activation][0](layers[-1] @ w.T + b))
    return layers, layers[-1] @ theta[-2].T + theta[-1]


def loss_and_gradient(theta, x, y, activation, loss):
    layers, z = forward(theta, x, activation)
    hot = np.eye(z.shape[1])[y]
    if loss == "mse":
        out = 1 / (1 + np.exp(-z)) if len(theta) > 2 else z
        error = out - (0.1 + 0.8 * hot)
        value, delta = (error**2).mean(), 2 * error / error.size * (out * (1 - out) if len(theta) > 2 else 1)
    elif loss == "cross-entropy":
        p = np.exp(z) / np.exp(z).sum(1, keepdims=True)
        value, delta = -np.log(p[hot > 0]).mean(), (p - hot) / len(y)
    else:
        rival = np.where(hot, -np.inf, z)
        gap = (loss == "hinge") + rival.max(1) - z[hot > 0]
        value, delta = (gap.clip(0).mean(), (gap >= 0)[:, None] * (np.eye(z.shape[1])[rival.argmax(1)] - hot) / len(y))
    gradient = []
    for w, below in zip(theta[-2::-2], layers[::-1], strict=True):
        gradient = [delta.T @ below, delta.sum(0), *gradient]
        delta = (delta @ w) * ACTIVATIONS[activation][1](below)
    return value, gradient


def train(initial, data, validation=None, activation="logistic", orders=None, **keys):
    """The returned weights, the status, the number of updates made, and the training loss before each."""
    cuts = np.cumsum([array.size for array in initial])[:-1]

    def unflatten(theta):
        return [part.reshape(array.shape) for part, array in zip(np.split(theta, cuts), initial, strict=True)]

    def evaluate(theta, rows):
        value, gradient = loss_and_gradient(unflatten(theta), *rows, activation, keys["loss"])
        return value, np.concatenate([array.ravel() for array in gradient])

    theta = np.concatenate([array.ravel() for array in initial]).astype(float)
    size = len(data[1]) if keys["batch_size"] == "full" else keys["batch_size"]
    step = Optimizer(keys, keys["epochs"] * -(-len(data[1]) // size))
    best, kept, failures, history = np.inf, theta, 0, []
    for epoch in range(keys["epochs"] + 1):
        value, gradient = evaluate(theta, data)
        history.append(value)
        if validation is not None:
            if (held_out := evaluate(theta, validation)[0]) < best:
                best, kept, failures = held_out, theta, 0
            elif held_out > best:
                failures += 1
        rules = {
            "goal": value <= keys.get("goal", -1),
            "epochs": epoch == keys["epochs"],
            "min_grad": np.linalg.norm(gradient) < keys.get("min_grad", 0),
            "validation": failures > keys.get("max_fail", np.inf),
        }
        if any(rules.values()):
            returned = kept if validation is not None and keys["early_stopping"] else theta
            return unflatten(returned), next(filter(rules.get, rules)), epoch, history
        order = np.arange(size) if orders is None else orders(epoch)
        for start in range(0, len(order), size):
            rows = [array[order[start : start + size]] for array in data]
            theta = step(theta, lambda theta, rows=rows: evaluate(theta, rows))


class Optimizer:
    def __init__(self, keys, updates):
        self.keys, self.updates, self.count, self.rate = keys, updates, 0, keys.get("learning_rate")

    def __call__(self, theta, evaluate):
        keys, first = self.keys, self.count == 0
        name, m, done = keys["optimizer"], keys.get("momentum"), self.count / self.updates
        value, g = evaluate(theta)
        g = g if name == "adam" else g + keys["weight_decay"] * theta
        shares = {"linear": 1 - done, "cosine": (1 + np.cos(np.pi * done)) / 2, "exponential": 0.01**done}
        rate = self.rate and self.rate * shares.get(keys.get("schedule"), 1)
        self.count += 1
        if name == "gdm":
            self.v = g if first else m * self.v + (1 - m) * g
            return theta - rate * self.v
        if name == "sgd":
            self.v = g if first else m * self.v + g
            return theta - rate * (g + m * self.v if keys["nesterov"] else self.v)
        if name == "adam":
            self.v, self.s = (0, 0) if first else (self.v, self.s)
            self.v, self.s = 0.9 * self.v + 0.1 * g, 0.999 * self.s + 0.001 * g * g
            direction = self.v / (1 - 0.9**self.count) / (np.sqrt(self.s / (1 - 0.999**self.count)) + 1e-8)
            return theta - rate * (direction + keys["weight_decay"] * theta)
        if name == "rprop":
            agreement = g * (g if first else self.v)
            self.s = np.minimum(
                (0.07 if first else self.s) * np.select([agreement > 0, agreement < 0], [1.2, 0.5], 1), 50
            )
            self.v = g
            return theta - self.s * np.sign(g)
        self.v = m * (-rate * g if first else self.v) - (1 - m) * rate * g
        trial = evaluate(theta + self.v)[0]
        if trial > 1.04 * value:
            self.rate *= 0.7
            self.v = -self.rate * g
            return theta
        self.rate *= 1.05 if trial < value else 1
        return theta + self.v
