"""From checked options and any input to a model and its labels."""
