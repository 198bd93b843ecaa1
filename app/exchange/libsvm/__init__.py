"""LIBSVM's model file, and the range file of its svm-scale."""

from app.exchange.libsvm.exporting import export_range, export_text
from app.exchange.libsvm.importing import import_text

__all__ = ["export_range", "export_text", "import_text"]
