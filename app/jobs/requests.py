"""What each kind of job is asked to do. The request is stored in the job's row."""

from typing import ClassVar

from pydantic import Field

from app.learning.request import Metric, Options, TrainRequest
from app.store.aliases import AliasName
from app.store.jobs import Kind


class Promotion(Options):
    """The new version takes the alias if it is free, or if the version scores no worse than the holder."""

    alias: AliasName = Field(description="The alias to take, such as `production`.")
    dataset: str = Field(description="The id of a labelled dataset on which both versions are scored.")
    metric: Metric | None = Field(
        None, description="What is compared. By default the request's `metric`, or else accuracy, R² or ROC AUC."
    )
    target: str | None = Field(None, description="For an anomaly model: the column that marks the anomalies.")


class TrainJob(TrainRequest):
    __doc__ = TrainRequest.__doc__
    kind: ClassVar[Kind] = "train"

    promote: Promotion | None = Field(None, description=Promotion.__doc__)

    @property
    def datasets(self) -> list[str]:
        others = (self.validation_dataset, self.promote.dataset if self.promote else None)
        return [self.dataset, *(dataset for dataset in others if dataset is not None)]

    @property
    def training(self) -> TrainRequest:
        return TrainRequest.model_validate(self.model_dump(exclude={"promote"}, exclude_unset=True))


class DatasetJob(Options):
    dataset: str = Field(description="The id of the dataset to score.")

    @property
    def datasets(self) -> list[str]:
        return [self.dataset]


class EvaluateJob(DatasetJob):
    """Measures a version on a labelled dataset."""

    kind: ClassVar[Kind] = "evaluate"

    target: str | None = Field(
        None,
        description="The column with the right answers. By default the one that the model was trained on, "
        "so anomaly and imported models need it.",
    )


class BatchJob(DatasetJob):
    """Scores every row of a dataset, for download."""

    kind: ClassVar[Kind] = "batch"

    keep: list[str] = Field([], description="Columns of the dataset to copy into the result, such as an id.")


JobRequest = TrainJob | EvaluateJob | BatchJob
