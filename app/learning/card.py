"""What a model says about itself: plain JSON, stored with it and shown to its users."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from app.errors import Notice
from app.learning.request import KernelName, Loss, Metric, Multiclass, SvmType, Task
from app.tables import ColumnType

Label = bool | int | float | str
Metrics = dict[str, float | None]
Method = Literal["exact", "approximate"]
Selection = Literal["none", "nested", "unseen_rows", "other_folds", "unlabelled"]


class Part(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class InputCard(Part):
    name: str = Field(description="The column's name.")
    type: ColumnType = Field(description="The type that its values are read as.")
    used: bool = Field(description="Whether the model reads it. An unused column may be left out of a named row.")
    reason: str | None = Field(None, description="Why an unused column was left out.")


class SvmCard(Part):
    """Resolved values. One that has no effect on this type and kernel is null."""

    type: SvmType = Field(description="The formulation.")
    kernel: KernelName = Field(description="The kernel.")
    C: float | None = Field(None, description="The price of a training error.")
    gamma: float | None = Field(None, description="The kernel's inverse width, on the scaled features.")
    degree: int | None = Field(None, description="The degree of the polynomial kernel.")
    coef0: float | None = Field(None, description="The kernel's constant term.")
    nu: float | None = Field(None, description="The bound on the share of margin errors.")
    epsilon: float | None = Field(None, description="Half the width of the tube, in the target's own units.")
    tol: float | None = Field(None, description="The KKT gap at which the solver stops.")
    class_weight: Literal["balanced"] | dict[str, float] | None = Field(None, description="The weights of the classes.")
    loss: Loss | None = Field(None, description="The loss.")
    multiclass: Multiclass | None = Field(None, description="How more than two classes are handled.")


class FitCard(Part):
    """The final fit. An imported model knows little more than its number of support vectors."""

    support_vectors: int = Field(description="How many support vectors the model has.")
    seconds: float | None = Field(None, description="How long training took, search and validation included.")
    method: Method | None = Field(None, description="Whether the fit was exact or on landmarks.")
    method_reason: str | None = Field(None, description="Why that method was used.")
    rows: int | None = Field(None, description="How many rows were trained on.")
    features: int | None = Field(None, description="How many numbers each row became.")
    converged: bool | None = Field(None, description="Whether the KKT gap fell below `tol`.")
    kkt_gap: float | None = Field(None, description="The largest violation of optimality.")
    objective: float | None = Field(None, description="The dual objective, with LIBSVM's sign.")
    primal_objective: float | None = Field(None, description="The regulariser plus the priced loss.")
    dual_objective: float | None = Field(None, description="The dual objective, a lower bound on the primal.")
    regulariser: float | None = Field(None, description="Half the squared norm of the weights.")
    loss: float | None = Field(None, description="The loss, summed over the training rows.")
    margin_width: float | None = Field(None, description="The distance between the margins, in feature space.")
    free_support_vectors: int | None = Field(None, description="Support vectors on the margin.")
    bounded_support_vectors: int | None = Field(None, description="Support vectors inside the margin or beyond it.")
    steps: int | None = Field(None, description="The solver's steps.")
    radius: float | None = Field(None, description="For `svdd`: the sphere's radius.")
    column_weights: dict[str, float] | None = Field(
        None, description="The learned weight of each input, where validation favoured learning them."
    )


class Evaluation(Part):
    """How a model did on rows that it was not fitted to."""

    rows: int = Field(description="How many rows were scored.")
    metrics: Metrics = Field(description="The task's usual metrics. One that these rows cannot give is null.")
    baseline: Metrics = Field(description="The same metrics for always answering the commonest class, or the mean.")
    classes: list[Label] | None = Field(None, description="The order of the confusion matrix.")
    confusion_matrix: list[list[int]] | None = Field(
        None, description="Row counts: a list for each true class, an entry for each predicted class."
    )
    warnings: list[Notice] = Field([], description="What was odd about these rows.")


class ValidationCard(Evaluation):
    scheme: Literal["folds", "holdout", "dataset"] = Field(description="How rows were held out.")
    folds: int = Field(description="How many splits were scored.")
    group: str | None = Field(None, description="The column whose groups were kept whole.")
    time: str | None = Field(None, description="The column that ordered the splits.")
    spread: Metrics = Field(description="Each metric's standard deviation over the folds, or over parts of a holdout.")
    selection: Selection = Field(
        description="What keeps the search from flattering the figures. `none`: nothing was searched. `nested`: the "
        "search was repeated without each fold. `unseen_rows`: these rows were hidden from it. `other_folds`: each "
        "fold is scored by the grid point that did best on the others. `unlabelled`: an anomaly search, which does not "
        "aim at these figures."
    )


class Trial(Part):
    svm: SvmCard = Field(description="The values tried. A gamma of `scale` or `auto` is resolved on the first fold.")
    weighting: int = Field(0, description="How many rounds of learned column weights were applied.")
    reshaped: bool = Field(False, description="Whether skewed columns were reshaped.")
    rows: int = Field(description="How many rows the trial had, for training and validation together.")
    train_score: float | None = Field(None, description="The search's metric on rows that were fitted.")
    validation_score: float | None = Field(None, description="The search's metric on rows that were held out.")
    support_vectors: int | None = Field(None, description="The mean count over the folds.")
    converged: bool = Field(True, description="False if a fit was cut short.")
    error: str | None = Field(None, description="Why these values could not be fitted.")


class SearchCard(Part):
    metric: Metric | Literal["outlier_auc"] = Field(description="What the search optimised.")
    higher_is_better: bool = Field(description="The metric's direction.")
    best: int | None = Field(description="The place in `trials` of the choice; null if no trial was finished.")
    stopped_early: bool = Field(description="Whether `time_limit` ended the search.")
    trials: list[Trial] = Field(description="Every trial, in the order of the search.")


class Card(Part):
    task: Task = Field(description="What the model does.")
    target: str | None = Field(None, description="The column that it predicts.")
    inputs: list[InputCard] = Field(description="Every column that was offered, in file order.")
    classes: list[Label] | None = Field(None, description="A classifier's labels, in the order of its probabilities.")
    probability: bool = Field(False, description="Whether predictions come with probabilities.")
    false_alarm_rate: float | None = Field(None, description="The share of normal rows that an anomaly model flags.")
    threshold: float | None = Field(None, description="The score above which an anomaly model flags a row.")
    svm: SvmCard = Field(description="The resolved SVM options.")
    fit: FitCard = Field(description="What the final fit reports.")
    validation: ValidationCard | None = Field(None, description="How the model did on held-out rows.")
    search: SearchCard | None = Field(None, description="What was tried, where anything was searched.")
    warnings: list[Notice] = Field([], description="What to know before relying on the model.")
    request: dict[str, JsonValue] | None = Field(None, description="The training request, to make the model again.")
