"""The names in estimators that version 0.1.0 pickled. `model/migration.py` reads what they hold."""

from jaxnet.data import Standard

__all__ = ["Preprocessing", "Standard"]


class Preprocessing:
    """Takes whatever attributes the pickle gives it."""
