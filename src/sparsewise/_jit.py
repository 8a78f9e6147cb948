"""Compile kernels with Numba, lazily, and keep them on disk where that is possible."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., object])
Option = bool | str | set[str]

OPTIONS: dict[str, Option] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile `function` on first use, with floating-point operations in the order written."""
    return _compile(function, fastmath={"contract"})


def vector_kernel(function: Function) -> Function:
    """Like `kernel`, but sums may be reordered, which lets them use vector instructions."""
    return _compile(function, fastmath={"contract", "reassoc", "nsz"})


def in_place_kernel(function: Function) -> Function:
    """A `kernel` that neither makes nor returns an array, and nor do its parts.

    It counts no references, which is much of the code for a large tuple of arrays.
    """
    return _compile(function, fastmath={"contract"}, _nrt=False)


def inlined(function: Function) -> Function:
    """A `part` that is tiny or has one caller, and so compiles faster as a piece of that."""
    return cast(Function, numba.njit(inline="always")(function))


def part(function: Function) -> Function:
    """A step that only kernels call. It compiles faster, because Python needs no way in."""
    return _register(function, fastmath={"contract"})


def vector_part(function: Function) -> Function:
    """A `part` whose sums may be reordered."""
    return _register(function, fastmath={"contract", "reassoc", "nsz"})


def read_only(array: np.ndarray) -> np.ndarray:
    """A read-only view, so that a kernel compiles once for writable and read-only input."""
    view = array.view()
    view.flags.writeable = False
    return view


def _register(function: Function, **options: Option) -> Function:
    vars(function)["py_func"] = function  # as on a kernel, for the fingerprint
    return cast(Function, register_jitable(**OPTIONS, **options)(function))


def _compile(function: Function, **own: Option) -> Function:
    # Numba names a cache file after the function and watches only that function's own source.
    function.__qualname__ += _fingerprint_of_imported_kernels(function)
    options = OPTIONS | {"nogil": True, "_nrt": True} | own
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # none of Numba's folders is writable, so each process compiles anew
        return cast(Function, numba.njit(**options)(function))


def _fingerprint_of_imported_kernels(function: Callable[..., object]) -> str:
    imported = {
        value.py_func.__code__.co_filename: value.py_func.__qualname__
        for value in function.__globals__.values()
        if hasattr(value, "py_func") and value.__module__ != function.__module__
    }
    sources = b"".join(Path(file).read_bytes() + name.encode() for file, name in imported.items())
    return f"_{zlib.crc32(sources):08x}" if sources else ""
