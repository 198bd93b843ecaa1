"""What a user can ask of training. Only shapes and ranges are checked here; `plan` checks the rest against the data."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, model_validator

from app.tables import ColumnType

Task = Literal["classification", "regression", "anomaly"]
SvmType = Literal["c_svc", "nu_svc", "epsilon_svr", "nu_svr", "one_class", "svdd", "hard_margin", "perceptron"]
KernelName = Literal["rbf", "linear", "poly", "sigmoid", "exponential", "precomputed"]
Loss = Literal["hinge", "squared_hinge"]
Multiclass = Literal["ovo", "ovr"]
Metric = Literal[
    "accuracy",
    "balanced_accuracy",
    "precision",
    "recall",
    "f1",
    "f1_macro",
    "roc_auc",
    "average_precision",
    "log_loss",
    "r2",
    "rmse",
    "mae",
]

MAX_GRID_POINTS = 2_000

Positive = Annotated[float, Field(gt=0, strict=True)]
NonNegative = Annotated[float, Field(ge=0, strict=True)]
Gamma = Positive | Literal["scale", "auto"]
ClassWeight = Literal["balanced"] | dict[str, NonNegative]

T = TypeVar("T")
# The discriminators make a bad value one error, where a plain union would give one for each of its arms.
OneOrGrid = Annotated[
    Annotated[T, Tag("value")] | Annotated[list[T], Field(min_length=1, max_length=MAX_GRID_POINTS), Tag("grid")],
    Discriminator(lambda given: "grid" if isinstance(given, list) else "value"),
]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class SvmOptions(Options):
    """A value is fixed, a list is a grid to search, and what is omitted is chosen for you."""

    type: OneOrGrid[SvmType] | None = Field(
        None, description="The formulation. By default `c_svc`, `epsilon_svr` or `one_class`, to suit the task."
    )
    kernel: OneOrGrid[KernelName] | None = Field(
        None,
        description="`exponential` is exp(−gamma × distance). With `precomputed`, the features are the kernel matrix.",
    )
    C: OneOrGrid[Positive] | None = Field(None, description="The price of a training error. Larger fits more tightly.")
    gamma: OneOrGrid[Gamma] | None = Field(
        None,
        description="The kernel's inverse width, on the scaled features. Giving it turns off learned column weights "
        "and the reshaping of skewed columns.",
    )
    degree: OneOrGrid[Annotated[int, Field(ge=0, le=1000, strict=True)]] | None = Field(
        None, description="The degree of the `poly` kernel."
    )
    coef0: OneOrGrid[Annotated[float, Field(strict=True)]] | None = Field(
        None, description="The constant term of the `poly` and `sigmoid` kernels."
    )
    nu: OneOrGrid[Annotated[float, Field(gt=0, le=1, strict=True)]] | None = Field(
        None,
        description="For `nu_svc`, `nu_svr`, `one_class` and `svdd`: at most this share of rows are margin errors, "
        "and at least this share are support vectors.",
    )
    epsilon: OneOrGrid[NonNegative] | None = Field(
        None, description="For `epsilon_svr`: errors smaller than this, in the target's own units, cost nothing."
    )
    tol: OneOrGrid[Positive] | None = Field(None, description="The KKT gap at which the solver stops. Default 0.001.")
    class_weight: OneOrGrid[ClassWeight | None] = Field(
        None, description="`balanced`, or `{label: weight}`. A class that is not named has weight 1."
    )
    loss: OneOrGrid[Loss] | None = Field(None, description="For `c_svc`. Default `hinge`.")
    multiclass: OneOrGrid[Multiclass] | None = Field(
        None, description="One machine for each pair of classes (`ovo`, the default) or for each class (`ovr`)."
    )

    def given(self) -> dict[str, list[Any]]:
        """The values of each option that was not omitted, without repeats."""
        listed = {name: value if isinstance(value, list) else [value] for name, value in self if value is not None}
        return {
            name: [value for place, value in enumerate(values) if value not in values[:place]]
            for name, values in listed.items()
        }


class ValidationOptions(Options):
    """Give one of `folds`, `holdout` and `dataset`."""

    folds: int | None = Field(None, ge=2, le=100, description="Cross-validate over this many folds.")
    holdout: float | None = Field(None, gt=0, lt=1, description="Validate on this share of the rows.")
    dataset: str | None = Field(None, description="The id of a second dataset to validate on.")
    group: str | None = Field(None, description="A column whose equal values stay on one side of every split.")
    time: str | None = Field(None, description="A column to order by, so that validation is always on later rows.")

    @model_validator(mode="after")
    def _one_scheme(self) -> Self:
        if sum(choice is not None for choice in (self.folds, self.holdout, self.dataset)) != 1:
            raise ValueError("give exactly one of folds, holdout and dataset")
        if self.group is not None and self.time is not None:
            raise ValueError("give group or time, not both")
        if self.dataset is not None and (self.group is not None or self.time is not None):
            raise ValueError("group and time have no effect with a validation dataset; remove them")
        return self


class TrainRequest(Options):
    """The least that works is a dataset with a target, or a dataset with the task `anomaly`."""

    dataset: str = Field(description="The id of the dataset to train on.")
    target: str | None = Field(None, description="The column to predict.")
    task: Task | None = Field(None, description="By default `classification` or `regression`, judged from the target.")
    features: list[str] | None = Field(
        None, min_length=1, description="The columns to use. By default, every column that looks useful."
    )
    ignore: list[str] = Field([], description="Columns to leave out.")
    weight: str | None = Field(None, description="A number column of row weights. Weight 2 counts a row twice.")
    types: dict[str, ColumnType] = Field({}, description="`{column: type}`, for columns to read as another type.")
    scale: Literal["standard", "minmax", "none"] = Field(
        "standard",
        description="How numbers are scaled: to mean 0 and deviation 1, to [−1, 1] as svm-scale does, or not at all.",
    )
    polynomial_features: int | None = Field(
        None, ge=1, le=10, description="Add every product of the features up to this degree."
    )
    svm: SvmOptions = Field(default_factory=SvmOptions, description=SvmOptions.__doc__)
    method: Literal["auto", "exact", "approximate"] = Field(
        "auto",
        description="`approximate` fits a low-rank model on landmark rows. `auto` is exact wherever that ends in "
        "reasonable time.",
    )
    max_support_vectors: int | None = Field(
        None, ge=1, description="Caps the size, and so the latency, of an approximate model."
    )
    validation: Annotated[
        Annotated[Literal["auto", "none"], Tag("name")] | Annotated[ValidationOptions, Tag("options")],
        Discriminator(lambda given: "name" if isinstance(given, str) else "options"),
    ] = Field("auto", description="How the model is checked. With `none`, nothing is searched or calibrated.")
    metric: Metric | None = Field(
        None, description="What the search optimises. By default `log_loss` for classes and `r2` for numbers."
    )
    seed: int = Field(0, ge=0, lt=2**32, description="The same data, request and seed give the same model.")
    time_limit: float | None = Field(
        None, gt=0, description="Seconds after which the search stops, and its best so far is validated and fitted."
    )
    probability: bool | None = Field(
        None, description="Whether to calibrate class probabilities. By default true for a validated classifier."
    )
    false_alarm_rate: float | None = Field(
        None, gt=0, lt=1, description="For a validated anomaly model: the share of normal rows to flag. Default 0.01."
    )

    @property
    def validated(self) -> bool:
        return self.validation != "none"

    @property
    def precomputed(self) -> bool:
        return "precomputed" in self.svm.given().get("kernel", ())

    @property
    def asks_for_landmarks(self) -> bool:
        return self.method == "approximate" or self.max_support_vectors is not None

    @property
    def splitting(self) -> ValidationOptions:
        """The validation options, all None under `auto` and `none`."""
        return (
            self.validation if isinstance(self.validation, ValidationOptions) else ValidationOptions.model_construct()
        )

    @property
    def validation_dataset(self) -> str | None:
        return self.splitting.dataset
