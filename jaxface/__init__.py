"""Sweeps of small models on face images, trained at once and tested on people they never saw."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from jaxface.custom import sweep_model as sweep_model
    from jaxface.data.faces import Faces as Faces
    from jaxface.data.sources.opening import load as load
    from jaxface.deploy.model import Model as Model
    from jaxface.deploy.model import load_model as load_model
    from jaxface.deploy.model import predict as predict
    from jaxface.deploy.refit import export as export
    from jaxface.errors import InputError as InputError
    from jaxface.experiment import run as run
    from jaxface.features.subspace import fit_projection as fit_projection
    from jaxface.report import plots as plots
    from jaxface.report.write import write_report as write_report
    from jaxface.results import tables as tables
    from jaxface.results.io import open_results as open_results

# Names resolve on first use, so that `import jaxface` loads neither JAX nor pandas.
_HOMES = {
    "Faces": "data.faces",
    "InputError": "errors",
    "Model": "deploy.model",
    "export": "deploy.refit",
    "fit_projection": "features.subspace",
    "load": "data.sources.opening",
    "load_model": "deploy.model",
    "open_results": "results.io",
    "plots": "report.plots",
    "predict": "deploy.model",
    "run": "experiment",
    "sweep_model": "custom",
    "tables": "results.tables",
    "write_report": "report.write",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxface' has no attribute {name!r}")
    home = import_module(f"jaxface.{_HOMES[name]}")
    return home if _HOMES[name].endswith(f".{name}") else getattr(home, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
