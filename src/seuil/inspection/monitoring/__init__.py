"""The workflow of `monitor`: whether a model is still fit for new rows, with or without their labels."""
