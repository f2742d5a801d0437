"""`results.nc`, and the record of what produced it."""

import json
import os
import platform
from functools import cache
from importlib import import_module
from pathlib import Path

import xarray as xr

from jaxface import __version__
from jaxface.base.errors import InputError
from jaxface.results import checksum, layout

FORMAT_VERSION = 2
FILE = "results.nc"
# Compressing a smaller array saves less than its bookkeeping costs.
_MOST_VALUES_UNCOMPRESSED = 4096


def encode_results(results: xr.Dataset) -> bytes:
    """The bytes of `results.nc`. Built in memory, so that a full disk is an ordinary error and no crash in HDF5."""
    results = results.drop_vars(layout.VIEWS, errors="ignore")
    large = {}
    for name, variable in results.data_vars.items():
        is_numeric = variable.dtype.kind in "iuf"
        if is_numeric and variable.size > _MOST_VALUES_UNCOMPRESSED:
            large[name] = {"zlib": True, "complevel": 1}
    content = results.drop_encoding().to_netcdf(engine="h5netcdf", encoding=large)
    return checksum.with_checksum(bytes(content))


def open_results(path: str | os.PathLike[str]) -> xr.Dataset:
    """Read the results of an earlier run, of this or any earlier release.

    Args:
        path: the run's folder, or its `results.nc`.

    Returns:
        The Dataset that `run` returned, over `setting`, `fold` and `seed`. It is read into memory in full.

    Raises:
        InputError: if the file is missing or damaged, or was written in a newer format.

    Example:
        >>> small = jaxface.run({"model.kind": "knn", "image": {"height": 15, "width": 16}}, faces, out="knn")
        >>> jaxface.open_results("knn")["test_accuracy"].dims
        ('setting', 'fold', 'seed')
    """
    path = Path(path)
    path = path / FILE if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{path} does not exist; name a folder that `jaxface run` has finished writing.")
    if checksum.is_damaged(path.read_bytes()):
        raise _damaged(path, "its checksum is wrong")
    try:
        results = xr.load_dataset(path, engine="h5netcdf")
    except Exception as error:  # a damaged file with no checksum can fail anywhere in three libraries
        raise _damaged(path, error) from None
    return checked(results, str(path))


def _damaged(path: Path, cause: object) -> InputError:
    return InputError(f"{path} is damaged ({cause}); run the sweep again, which reuses its stored work.")


def checked(results: xr.Dataset, name: str = "the Dataset") -> xr.Dataset:
    """Results of any released format, in the present one. A few variables or one slice of them stay as they are."""
    version = getattr(results, "attrs", {}).get("format_version")
    if version is None:
        raise InputError(f"{name} does not hold jaxface results.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{name} has format {version}, but this jaxface reads up to {FORMAT_VERSION}; upgrade jaxface."
        )
    if not is_whole(results):
        return results
    if version == 1:
        results = layout.from_format_1(results)
    return results if "role" in results else layout.with_views(results)


def is_whole(results: xr.Dataset) -> bool:
    """Whether the results still have all their axes, and the variables that every report needs."""
    needed = ["status", "form"]
    if results.attrs["format_version"] > 1:
        needed += ["role_code", "tested_in"]
    return all(name in results for name in needed) and results["status"].dims == ("setting", "fold", "seed")


@cache
def versions() -> str:
    """The versions of jaxface and of the libraries that its results depend on, as JSON."""
    found = {"jaxface": __version__, "Python": platform.python_version()}
    for name, module in {"jax": "jax", "optax": "optax", "numpy": "numpy", "Pillow": "PIL"}.items():
        found[name] = import_module(module).__version__
    return json.dumps(found)
