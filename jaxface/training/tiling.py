"""What a run costs, and so how many to batch together and to put in one block.

A block is `devices × tiles × lanes` runs. Lanes are batched by `vmap`, a device goes through its tiles
one after another, and the devices work side by side. Costs are estimates that never come from a clock,
so a sweep is always cut up in the same way and a resumed one ends with the same bits.
"""

import math
from typing import NamedTuple

from jaxface.compute import devices
from jaxface.interfaces.records import Hardware
from jaxface.training.gram import FirstLayer
from jaxface.training.profile import Work

BLOCK_SECONDS = 2.5
# What an elementwise pass over one value costs, in operations.
_PER_VALUE = 200
_CACHE_BYTES = 3 * 2**19
_CACHED_ACTIVATIONS = 2**20
MAPS_AT_ONCE = 128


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


def run_cost(work: Work, first: FirstLayer | None, rows: int, batch_size: int | None, gram: bool) -> Cost:
    """The cost of one run on `rows` training rows, in the direct or the Gram form."""
    units = first.units if first else max(int(work.activations), 1)
    first_weights = first.units * first.features if first else 0
    inputs = first.features if first else 1
    weights = work.weights
    # A layer takes three products. The first passes no error back, and in Gram form needs none for its update.
    multiplications = 3 * work.multiplications - first_weights
    if gram:
        multiplications += units * rows - 2 * first_weights
        weights += units * rows - first_weights
        inputs = rows
    updates = math.ceil(rows / (batch_size or rows))
    operations = rows * (2 * multiplications + _PER_VALUE * work.activations) + updates * weights * _PER_VALUE / 4
    held_rows = MAPS_AT_ONCE if work.is_convolutional else rows
    size = 4 * (10 * weights + 4 * work.activations * held_rows) + 4096

    if work.is_convolutional:  # batched convolutions become grouped ones, which are slow on a CPU
        return Cost(4 * operations, size, 1)
    if batch_size:  # each lane has its own batch, so lanes share no product; they need only fit the cache
        gathered = batch_size * inputs
        lanes = _CACHE_BYTES // (16 * weights + 4 * gathered)
        return Cost(2 * (operations + 20 * updates * gathered), size + 4 * gathered, lanes)
    # Enough first-layer rows to pay for reading the shared matrix, and few enough to stay in cache.
    product_rows = 2048
    if gram:
        product_rows = 128 if rows <= 256 else 512
    return Cost(operations, size, product_rows // units)


def chunk_for(work: Work, hardware: Hardware) -> int:
    """How many examples a convolutional network takes at a time. On a CPU, their maps should stay in cache."""
    if hardware.platform != "cpu":
        return MAPS_AT_ONCE
    fitting = max(_CACHED_ACTIVATIONS / work.activations, 1)
    return min(2 ** round(math.log2(fitting)), MAPS_AT_ONCE)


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
