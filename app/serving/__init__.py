"""The models in memory and the prediction path."""
