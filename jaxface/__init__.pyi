from . import plots as plots
from . import tables as tables
from .base.errors import InputError as InputError
from .data.faces import Faces as Faces
from .data.sources.opening import load as load
from .deploy.model import Model as Model
from .deploy.model import load_model as load_model
from .deploy.model import predict as predict
from .deploy.refit import export as export
from .estimators.pure import PureEstimator as PureEstimator
from .interfaces.estimator import Estimator as Estimator
from .networks.mlp import mlp as mlp
from .networks.network import Network as Network
from .report.write import write_report as write_report
from .results.io import open_results as open_results
from .results.params import get_params as get_params
from .running.custom import sweep_model as sweep_model
from .running.experiment import run as run
from .training.optimizers import gdm as gdm
from .training.optimizers import gdx as gdx
from .training.optimizers import rprop as rprop
from .transforms.descriptors.hog import hog as hog
from .transforms.descriptors.lbp import lbp as lbp
from .transforms.projection import fit_projection as fit_projection

__version__: str
