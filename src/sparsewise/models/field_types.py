"""The types and shapes that a model's fields may have. A check raises `ValueError`."""

from collections.abc import Callable
from dataclasses import fields
from functools import cache
from numbers import Integral, Real
from types import UnionType
from typing import Any, TypeAlias, get_args, get_origin, get_type_hints

import numpy as np
from scipy import sparse

Sizes: TypeAlias = dict[str, int]
"""The length of each named axis, on which all the fields of a model must agree."""

Check: TypeAlias = Callable[[Any, Sizes], None]


def require(holds: Any, expected: str) -> None:
    if not holds:
        raise ValueError(f"expected {expected}")


def agree(sizes: Sizes, axis: str, length: int) -> None:
    require(sizes.setdefault(axis, length) == length, f"{sizes[axis]} {axis}, not {length}")


def instance(*kinds: Any) -> Check:
    """None stands for itself."""
    types = tuple(type(None) if kind is None else kind for kind in kinds)
    expected = " or ".join(kind.__name__ for kind in types)
    return lambda value, sizes: require(isinstance(value, types), expected)


def number(low: float = -np.inf, high: float = np.inf, kind: Any = Real) -> Check:
    def check(value: Any, sizes: Sizes) -> None:
        real = isinstance(value, kind) and not isinstance(value, bool)
        require(
            real and np.isfinite(value) and low <= value <= high, f"a number from {low} to {high}"
        )

    return check


def length(axis: str) -> Check:
    """A count that is the length of an axis."""

    def check(value: Any, sizes: Sizes) -> None:
        COUNT(value, sizes)
        agree(sizes, axis, value)

    return check


def index(axis: str) -> Check:
    """A position along an axis that an earlier field has measured."""
    return lambda value, sizes: number(0, sizes[axis] - 1, Integral)(value, sizes)


def choice(*options: str) -> Check:
    return lambda value, sizes: require(
        isinstance(value, str) and value in options, f"one of {options}"
    )


def optional(check: Check) -> Check:
    return lambda value, sizes: None if value is None else check(value, sizes)


def either(*checks: Check) -> Check:
    def check(value: Any, sizes: Sizes) -> None:
        reasons = []
        for option in checks:
            try:
                return option(value, sizes)
            except ValueError as error:
                reasons.append(str(error))
        raise ValueError(", or ".join(reasons))

    return check


def array(*axes: str, kinds: str = "f", finite: bool = True, form: Any = np.ndarray) -> Check:
    """`kinds` are NumPy's codes for the types of the entries."""

    def check(value: Any, sizes: Sizes) -> None:
        fitting = isinstance(value, form) and value.dtype.kind in kinds and value.ndim == len(axes)
        require(fitting, f"an array of kind {kinds} and shape {axes}")
        for axis, size in zip(axes, value.shape, strict=True):
            agree(sizes, axis, size)
        if finite and value.dtype.kind == "f":
            require(
                np.isfinite(value.data if sparse.issparse(value) else value).all(), "finite numbers"
            )

    return check


def sequence(item: Check, axis: str | None = None, form: Any = list | tuple) -> Check:
    def check(value: Any, sizes: Sizes) -> None:
        require(isinstance(value, form) and getattr(value, "ndim", 1) == 1, "a list")
        if axis is not None:
            agree(sizes, axis, len(value))
        for each in value:
            item(each, sizes)

    return check


def mapping(key: Check, item: Check, axis: str | None = None) -> Check:
    def check(value: Any, sizes: Sizes) -> None:
        require(isinstance(value, dict), "a dict")
        sequence(key, axis)(list(value), sizes)
        sequence(item)(list(value.values()), sizes)

    return check


def distinct(check: Check) -> Check:
    def unique(value: Any, sizes: Sizes) -> None:
        check(value, sizes)
        require(len(set(value)) == len(value) > 0, "one or more values, without repeats")

    return unique


def part(base: type, of_class: Callable[[type], Check]) -> Check:
    """A term or an outcome: a dataclass whose annotations are its types."""

    def check(value: Any, sizes: Sizes) -> None:
        require(isinstance(value, base), f"a {base.__name__}")
        annotations = _annotations(type(value))
        for field in fields(value):
            try:
                annotated(annotations[field.name], of_class)(getattr(value, field.name), {})
            except ValueError as error:
                raise ValueError(f"in {field.name} of {type(value).__name__}, {error}") from None
        value.check()

    return check


_annotations: Callable[[type], dict[str, Any]] = cache(get_type_hints)


def annotated(annotation: Any, of_class: Callable[[type], Check]) -> Check:
    origin = get_origin(annotation)
    parts = [annotated(argument, of_class) for argument in get_args(annotation)]
    if origin is UnionType:
        return either(*parts)
    if origin is list:
        return sequence(parts[0])
    if origin is dict:
        return mapping(parts[0], parts[1])
    if annotation is float:
        return number()
    if annotation is np.ndarray:
        return lambda value, sizes: require(
            isinstance(value, np.ndarray) and value.dtype.kind in "fi", "an array of numbers"
        )
    return of_class(annotation)


TEXT, FLAG = instance(str), instance(bool, np.bool_)
COUNT, STRENGTH, SHARE = number(0, kind=Integral), number(0), number(0, 1)
LABEL = instance(str, Real, np.generic, tuple)
