"""Errors that the user can mend. Each message says what was found and what to do next."""


class SparktreeError(ValueError):
    """Bad input of any kind."""


class ParameterError(SparktreeError):
    """A parameter has a value that cannot be used."""


class SchemaError(SparktreeError):
    """A column is absent or has a type that cannot be used."""


class DataError(SparktreeError):
    """The rows hold something that cannot be used."""


class LimitError(SparktreeError):
    """The input or the tree is past a documented limit."""


class ModelError(SparktreeError):
    """A saved model is absent, damaged or from a newer release."""
