"""Spark ML's Params, with a default and a check on every value."""

import re
import reprlib
from collections.abc import Callable
from difflib import get_close_matches
from typing import Any, Self

from pyspark.ml.param import Param, Params

from sparktree.errors import ParameterError
from sparktree.ml.checks import Check, OrNone, Refusal

# For names that users bring from MLlib or from the other algorithm.
_ADVICE = {
    "maxBins": "Every distinct value is a candidate, so leave it out.",
    "minInfoGain": "Size the tree with cp (CART) or confidenceFactor (C4.5).",
    "minWeightFractionPerNode": "For CART, a minInstancesPerNode below 1 is a share of the rows.",
    "cp": "C4.5 is pruned by confidenceFactor.",
    "cacheNodeIds": "It is not needed, so leave it out.",
    "checkpointInterval": "Set checkpointDir to make a fit resumable.",
    "pruneTree": "Use pruning='none' to keep the grown tree.",
    "varianceCol": "Each leaf's deviation is in model.tree.nodes; leafCol names the leaf.",
}


class Parameter(Param):
    """One whose default is None also accepts None."""

    def __init__(self, name: str, default: Any, check: Check, doc: str) -> None:
        super().__init__(Params._dummy(), name, doc, OrNone(check) if default is None else check)
        self.default = default

    @property
    def field(self) -> str:
        """Its name in `Settings`."""
        return re.sub("(?<=[a-z])(?=[A-Z])", "_", self.name).lower()

    def accessors(self) -> tuple[Callable[..., Any], Callable[..., Any]]:
        """The methods getName and setName."""
        name = self.name

        def getter(owner: CheckedParams) -> Any:
            return owner.getOrDefault(name)

        def setter(owner: CheckedParams, value: Any) -> CheckedParams:
            return owner.setParams(**{name: value})

        getter.__doc__ = setter.__doc__ = self.doc
        return getter, setter


class CheckedParams(Params):
    def __init__(self) -> None:
        super().__init__()
        self._setDefault(**{param.name: param.default for param in self._parameters()})

    def setParams(self, **params: Any) -> Self:
        """Set parameters by keyword. If one is refused, none changes."""
        return self._set(**params)

    def set(self, param: Param, value: Any) -> None:
        self._shouldOwn(param)
        self.setParams(**{param.name: value})

    def _set(self, **params: Any) -> Self:
        checked = {name: self._checked(name, value) for name, value in params.items()}
        self._paramMap.update({self.getParam(name): value for name, value in checked.items()})
        return self

    def _parameters(self) -> list[Parameter]:
        return [param for param in self.params if isinstance(param, Parameter)]

    def _checked(self, name: str, value: Any) -> Any:
        known = {param.name.lower(): param.name for param in self.params}
        if name not in known.values():
            near = get_close_matches(name.lower().replace("_", ""), known, n=1)
            hint = f"Did you mean {known[near[0]]!r}?" if near else f"It has: {', '.join(known.values())}."
            hint = _ADVICE.get(name, hint)
            raise ParameterError(f"{type(self).__name__} has no parameter {name!r}. {hint}")
        try:
            return self.getParam(name).typeConverter(value)
        except Refusal as wanted:
            raise ParameterError(f"{name} must be {wanted}, but is {reprlib.repr(value)}.") from None
        except OverflowError:
            raise ParameterError(f"{name} holds a number that is too large for a double.") from None
