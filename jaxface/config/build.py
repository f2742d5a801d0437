"""A setting → the transforms and the estimator that it names."""

from jaxface.config.settings import SCHEDULE_KEYS, SHARED_KEYS, Setting
from jaxface.estimators.descent import GradientDescent
from jaxface.estimators.scikit import ScikitLearn, is_scikit
from jaxface.estimators.supervised import UPDATES, Supervised
from jaxface.interfaces.estimator import Estimator
from jaxface.interfaces.keys import Keys
from jaxface.interfaces.task import Task
from jaxface.interfaces.transform import Transform
from jaxface.networks.network import Network
from jaxface.transforms.augment import Augment
from jaxface.transforms.describe import Describe
from jaxface.transforms.descriptors import boosted_lbp
from jaxface.transforms.lighting import Lighting
from jaxface.transforms.pipeline import Preprocessing
from jaxface.transforms.projection import make_projection
from jaxface.transforms.scaling import Centring, Scaling
from jaxface.transforms.targets import TargetScaling


def make_preprocessing(setting: Setting, task: Task) -> Preprocessing:
    features = setting.features
    projection = setting.projection
    steps: list[Transform] = []
    if setting.image["lighting"] != "none":
        steps.append(Lighting(setting.image["lighting"]))

    descriptor = features["kind"].target
    keys = Keys({name: features[name] for name in features["kind"].keys if name in features})
    if descriptor is boosted_lbp.BoostedWindows:
        steps += [Describe(boosted_lbp.bins), descriptor(**keys)]
    elif isinstance(descriptor, type) and issubclass(descriptor, Transform):
        steps.append(descriptor(**keys))
    elif descriptor is not None:
        steps.append(Describe(descriptor, keys))

    if features["center"] == "person":
        steps.append(Centring())
    if task.is_regression and "loss" in setting.train and not setting.train["loss"].is_own:
        steps.append(TargetScaling())  # a user's own loss gets the values as they are
    steps.append(Scaling(features["scaling"]))
    if projection["kind"].target is not None:
        steps.append(make_projection(projection["kind"].target, projection.without(["kind"])))
    return Preprocessing(setting.view, Augment(**setting.augment), tuple(steps), setting.train.get("people"))


def make_estimator(setting: Setting) -> Estimator:
    model = setting.model["kind"].target
    keys = setting.model.without(["kind"])
    if isinstance(model, Network):
        return _gradient_descent(model, keys, setting.train)
    return ScikitLearn(model, keys) if is_scikit(model) else model(**keys)


def _gradient_descent(network: Network, model_keys: Keys, train: Keys) -> GradientDescent:
    optimizer = train["optimizer"]
    loss = train["loss"]
    keys = {f"model.{name}": value for name, value in model_keys.items() if name in network.keys}
    keys |= {f"train.{name}": train[name] for name in (*optimizer.keys, *loss.keys) if name in train}
    schedule = {name: train[name] for name in SCHEDULE_KEYS if name in train and name not in optimizer.keys}
    if schedule.get("schedule", "constant") != "constant" or schedule.get("warmup"):
        keys |= {f"train.{name}": value for name, value in schedule.items()}
        keys[UPDATES] = 0.0  # each fold fills it in
    objective = Supervised(
        keys=Keys(keys),
        network=network,
        example_loss=loss.target,
        factory=optimizer.target,
        balances_classes=model_keys.get("class_weight") == "balanced",
    )
    return GradientDescent(objective, **{name: train[name] for name in SHARED_KEYS["train"] if name in train})
