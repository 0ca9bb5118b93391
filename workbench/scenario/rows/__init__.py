"""Reads the rows of a `dataset` or a `cases_file`, and makes cases of them."""
