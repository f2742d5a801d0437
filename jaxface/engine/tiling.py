"""What a run costs, and so how many to batch together and to put in one block.

A block is `devices × tiles × lanes` runs. Lanes are batched by `vmap`, a device goes through its tiles
one after another, and the devices work side by side. Costs are estimates that never come from a clock,
so a sweep is always cut up in the same way and a resumed one ends with the same bits.
"""

import math
from typing import Any, NamedTuple

import jax

from jaxface import devices
from jaxface.training.learner import Knobs, Learner, Parts, Rows

BLOCK_SECONDS = 2.5
# Operations a second that one device can be counted on for, and what an elementwise pass costs in them.
_SPEED = {"cpu": 1e11}
_ACCELERATOR_SPEED = 1e13
_PER_VALUE = 200
_CACHE_BYTES = 3 * 2**19


class Hardware(NamedTuple):
    """`memory` is the bytes that one block's runs may take, over all devices."""

    platform: str
    kind: str
    devices: int
    memory: float

    @property
    def speed(self) -> float:
        return _SPEED.get(self.platform, _ACCELERATOR_SPEED)


def local_hardware(memory_gb: float | None = None) -> Hardware:
    mesh = devices.mesh()
    first = mesh.devices.flat[0]
    default = (first.memory_stats() or {}).get("bytes_limit", 0) * mesh.size / 4 or 2**29
    return Hardware(first.platform, first.device_kind, mesh.size, memory_gb * 2**30 if memory_gb else default)


class Cost(NamedTuple):
    """One run's operations for an epoch, its bytes, and the most lanes that suit a CPU's caches."""

    operations: float
    bytes: float
    lanes: int


class Tiling(NamedTuple):
    devices: int
    tiles: int
    lanes: int

    @property
    def size(self) -> int:
        return math.prod(self)


def network_cost(layers: list[tuple[int, int, int]], rows: int, batch_size: int | None, gram: bool) -> Cost:
    """`layers` holds each layer's outputs, inputs and positions."""
    units = layers[0][0]
    if gram:
        layers = [(units, rows, 1), *layers[1:]]
    weights = sum(out * fan_in for out, fan_in, _ in layers)
    activations = sum(out * positions for out, _, positions in layers)
    # A layer takes three products. The first passes no error back, and in Gram form needs none for its update.
    passes = [1 if gram else 2] + [3] * (len(layers) - 1)
    products = sum(2 * n * math.prod(layer) for n, layer in zip(passes, layers, strict=True))
    updates = math.ceil(rows / (batch_size or rows))
    operations = rows * (products + _PER_VALUE * activations) + updates * weights * _PER_VALUE / 4
    size = 4 * (10 * weights + 4 * activations * (rows if layers[0][2] == 1 else 128)) + 4096
    if layers[0][2] > 1:  # batched convolutions become grouped ones, which are slow on a CPU
        return Cost(4 * operations, size, 1)
    if batch_size:  # each lane has its own batch, so lanes share no product; they need only fit the cache
        gathered = batch_size * layers[0][1]
        return Cost(
            2 * (operations + 20 * updates * gathered),
            size + 4 * gathered,
            _CACHE_BYTES // (16 * weights + 4 * gathered),
        )
    # Enough first-layer rows to pay for reading the shared matrix, and few enough to stay in cache.
    return Cost(operations, size, (2048 if not gram else 128 if rows <= 256 else 512) // units)


def choose_tiling(cost: Cost, runs: int, epochs: int, hardware: Hardware) -> Tiling:
    """Equal blocks that fit the memory and, where runs are short, take a few seconds."""
    each = math.ceil(runs / hardware.devices)
    fits = max(1, int(hardware.memory / hardware.devices / cost.bytes))
    lanes = min(max(cost.lanes, 1), fits) if hardware.platform == "cpu" else fits
    in_time = int(BLOCK_SECONDS * hardware.speed / (cost.operations * max(epochs, 1)))
    # Long runs give up some of their batching for shorter blocks, but not so much that products get thin.
    least = max(lanes // 4, 1) if hardware.platform == "cpu" else 1024
    each = math.ceil(each / max(math.ceil(each / fits), round(each / max(in_time, least))))
    tiles = math.ceil(each / lanes)
    return Tiling(hardware.devices, tiles, math.ceil(each / tiles))


def traced_cost(learner: Learner, knobs: Knobs, data: Parts) -> Cost:
    """The cost of any learner, from XLA's count of one update's operations and the bytes that it touches."""
    rows = len(data.train.weights)
    batch = jax.tree.map(lambda array: array[: learner.batch_size], data.train)

    def gradient(knobs: Knobs, batch: Rows) -> Any:
        key = jax.random.key(0)
        return jax.grad(learner.loss)(learner.init(key, knobs, data)[0], knobs, batch, key)

    counts = jax.jit(gradient).lower(knobs, batch).cost_analysis() or {}
    shared = sum(array.nbytes for array in jax.tree.leaves(batch)) * (learner.batch_size is None)
    touched = max(counts.get("bytes accessed", 2**24) - 2 * shared, 2**12)
    operations = (counts.get("flops", 1e8) + 5 * touched) * (rows // len(batch.weights))
    return Cost(operations, 2 * touched, int(4 * _CACHE_BYTES // touched) + 8 * (learner.batch_size is None))
