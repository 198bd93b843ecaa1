"""Why a model answers as it does, in its user's own columns."""

from app.learning.explain.explainer import Explainer, Explanation, Importance, Method
from app.learning.explain.outputs import Output

__all__ = ["Explainer", "Explanation", "Importance", "Method", "Output"]
