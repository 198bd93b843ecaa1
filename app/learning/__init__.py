"""A table and a request in, a model out: features, validation, search, calibration, explanations and plots."""
