"""What can be asked of a plot."""

from typing import Literal

from pydantic import BaseModel, Field

Kind = Literal["boundary", "fit", "scores", "importance", "confusion", "roc", "calibration", "search"]


class PlotOptions(BaseModel):
    format: Literal["png", "svg"] = Field("png", description="The picture's format.")
    x: str | None = Field(None, description="For `boundary` and `fit`: the number column that runs across.")
    y: str | None = Field(None, description="For `boundary`: the number column that runs up.")
    projection: bool | None = Field(
        None,
        description="For `boundary`: whether to project all the columns, or to show two. By default it is a "
        "projection where no two number columns carry most of the importance.",
    )
