"""Typed table in, feature matrix out: one fitted pipeline for training and prediction, and the target's codec."""

from app.learning.features.inputs import Input, Recipe, Scale, choose_inputs
from app.learning.features.pipeline import Pipeline, warm_up
from app.learning.features.target import MISSING, UNKNOWN, Classes, Label, TargetScale, target_numbers

__all__ = [
    "MISSING",
    "UNKNOWN",
    "Classes",
    "Input",
    "Label",
    "Pipeline",
    "Recipe",
    "Scale",
    "TargetScale",
    "choose_inputs",
    "target_numbers",
    "warm_up",
]
