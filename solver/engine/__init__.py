"""The compiled loops. All that handles kernel values is written once, and compiled for float32 and for float64."""
