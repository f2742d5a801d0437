"""The keys of a sweep file: their types and ranges, one frozen class to a table."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Self

import pydantic
from pydantic import BeforeValidator, Field

from jaxface.errors import InputError, brief, suggest
from jaxface.spec import kinds

MAX_EPOCHS = 10_000_000
MAX_SIDE = 4096


def _no_booleans(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    return value


def _as_tuple(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value,)


def _as_texts(value: Any) -> Any:
    return tuple(str(item) for item in _as_tuple(value))


Whole = Annotated[int, BeforeValidator(_no_booleans)]
Real = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_no_booleans)]
Count = Annotated[Whole, Field(ge=1, le=1_000_000)]
Small = Annotated[Whole, Field(ge=1, le=MAX_SIDE)]
Seed = Annotated[Whole, Field(ge=0, lt=2**32)]
Positive = Annotated[Real, Field(gt=0)]
NonNegative = Annotated[Real, Field(ge=0)]
Fraction = Annotated[Real, Field(gt=0, lt=1)]
Share = Annotated[Real, Field(ge=0, lt=1)]
Sizes = Annotated[tuple[Count, ...], Field(min_length=1), BeforeValidator(_as_tuple)]
Texts = Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(_as_texts)]
# What mirroring an image does to its class: nothing, a change of sign, or a swap within each of some pairs.
MirrorRule = Literal["keep", "negate"] | dict[str, str]

if TYPE_CHECKING:
    FeatureKind = str
    ProjectionKind = str
    ModelKind = str
    OptimizerKind = str
else:
    FeatureKind = Literal[*kinds.FEATURES]
    ProjectionKind = Literal[*kinds.PROJECTIONS]
    ModelKind = Literal[*kinds.MODELS]
    OptimizerKind = Literal[*kinds.OPTIMIZERS]

# A key that the chosen kind does not use stays None. Code reads only the keys of its own kind.
UNUSED: Any = None


class Table(pydantic.BaseModel):
    """One table of a sweep file, with every axis reduced to one value."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    @classmethod
    def checked(cls, values: dict[str, Any]) -> Self:
        """Validate `values`, and word any fault as the key, its value and the remedy."""
        try:
            return cls(**values)
        except pydantic.ValidationError as invalid:
            error = invalid.errors()[0]
        key = str(error["loc"][0])
        name = key if cls is Top else f"{cls.__name__.lower()}.{key}"
        if error["type"] == "extra_forbidden":
            raise InputError(f"unknown key {name}; {suggest(key, cls.model_fields)}")
        reason = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        raise InputError(f"{name} = {brief(values[key])}, but {reason[0].lower()}{reason[1:]}.")

    def used(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value is not None}


class Top(Table):
    title: str = ""
    seeds: Count = 20
    compare: Texts = ()


class Data(Table):
    source: str | None = None
    label: str | None = None
    where: dict[str, Texts] = {}
    exclude: dict[str, Texts] = {}
    layout: str | None = None
    pattern: str | None = None
    manifest: Texts | None = None
    root: str | None = None
    columns: dict[str, str] = {}
    rename: dict[str, str] = {}
    mirrored: MirrorRule | None = None
    skip_bad: bool = False
    seed: Seed = 0


class Split(Table):
    folds: Annotated[Count, Field(ge=2)] | None = None
    test_fraction: Fraction | None = None
    test_subjects: Texts | None = None
    seed: Seed = 0
    repeats: Annotated[Whole, Field(ge=1, le=1000)] = 1
    validation: Share | None = None
    by: Literal["subject", "image"] | None = None
    select: Literal["nested", "none"] = "nested"


class Report(Table):
    faces: bool = False


class Image(Table):
    height: Small | None = None
    width: Small | None = None
    crop: Literal["none", "face", "eyes", "box"] = "none"
    margin: Annotated[Real, Field(gt=-0.5, le=2)] = 0.0
    lighting: Literal["none", "global", "local"] = "none"

    @property
    def view(self) -> "View":
        return View(self.height, self.width, self.crop, self.margin)


class View(NamedTuple):
    """How stored images become pixels. No size means as stored."""

    height: int | None = None
    width: int | None = None
    crop: str = "none"
    margin: float = 0.0


class Augment(Table):
    copies: Annotated[Whole, Field(ge=0, le=1000)] = 0
    shift: Share = 0.0
    scale: Share = 0.0
    rotate: Annotated[Real, Field(ge=0, le=45)] = 0.0
    brightness: Share = 0.0
    mirror: bool = False


class Features(Table):
    kind: FeatureKind = "pixels"
    scaling: Literal["none", "unit", "symmetric", "minmax", "zscore"] = UNUSED
    center: Literal["none", "person"] = "none"
    rows: Small = UNUSED
    columns: Small = UNUSED
    window_min: Annotated[Small, Field(ge=3)] = UNUSED
    window_height: Annotated[Whole, Field(ge=3, le=180)] = UNUSED
    window_width: Annotated[Whole, Field(ge=3, le=180)] = UNUSED
    window_step: Small = UNUSED
    stride: Small = UNUSED
    rounds: Small = UNUSED
    cell: Small = UNUSED
    orientations: Annotated[Whole, Field(ge=2, le=36)] = UNUSED
    scales: Annotated[Whole, Field(ge=1, le=6)] = UNUSED


class Projection(Table):
    kind: ProjectionKind = "none"
    dims: Count | None = None
    pre_pca: Count | None = None
    neighbors: Count = UNUSED
    radius: Positive | None = None
    weights: Literal["binary", "heat"] = UNUSED
    supervised: bool = UNUSED
    alpha: Annotated[Real, Field(ge=0, le=1)] = UNUSED


class Model(Table):
    kind: ModelKind = "mlp"
    hidden: Sizes = UNUSED
    channels: Sizes = UNUSED
    head: Literal["flatten", "max"] = UNUSED
    activation: Literal["logistic", "tanh", "relu"] = UNUSED
    init: Literal["zero-hidden", "uniform", "zeros", "nguyen-widrow", "glorot"] = UNUSED
    neighbors: Count = UNUSED
    distance: Literal["euclidean", "chi2"] = UNUSED


class Train(Table):
    optimizer: OptimizerKind = UNUSED
    loss: Literal["mse", "cross-entropy", "hinge", "perceptron"] = UNUSED
    learning_rate: Positive = UNUSED
    momentum: Share = UNUSED
    nesterov: bool = UNUSED
    schedule: Literal["constant", "linear", "cosine", "exponential"] = UNUSED
    weight_decay: NonNegative = UNUSED
    batch_size: Count | Literal["full"] = UNUSED
    epochs: Annotated[Whole, Field(ge=0, le=MAX_EPOCHS)] = UNUSED
    goal: NonNegative | None = None
    min_grad: NonNegative | None = None
    early_stopping: bool = UNUSED
    max_fail: Annotated[Whole, Field(ge=0, le=MAX_EPOCHS)] = UNUSED
    form: Literal["auto", "gram", "direct"] = UNUSED


class Setting(NamedTuple):
    """One point of the grid: a whole pipeline, from image to trained model."""

    image: Image
    augment: Augment
    features: Features
    projection: Projection
    model: Model
    train: Train

    @property
    def trains(self) -> bool:
        return self.train.optimizer is not None

    @property
    def is_random(self) -> bool:
        return self.trains and (self.model.init != "zeros" or self.train.batch_size != "full")

    @property
    def has_gram_form(self) -> bool:
        linear = self.train.optimizer in kinds.LINEAR_OPTIMIZERS and self.train.batch_size == "full"
        return linear and self.model.kind in kinds.DENSE_MODELS

    def value(self, key: str) -> Any:
        table, name = key.split(".")
        return getattr(getattr(self, table), name)

    def to_json(self) -> str:
        tables = (f'"{name}":{table.model_dump_json(exclude_none=True)}' for name, table in self._asdict().items())
        return "{" + ",".join(tables) + "}"

    @classmethod
    def from_dict(cls, tables: dict[str, Any]) -> "Setting":
        return cls(**{name: table.checked(tables[name]) for name, table in AXIS_TABLES.items()})  # type: ignore[arg-type]


AXIS_TABLES: dict[str, type[Table]] = dict(Setting.__annotations__)
TABLES: dict[str, type[Table]] = {"data": Data, "split": Split, "report": Report, **AXIS_TABLES}
