"""Just-in-time compilation of the per-sample loops, cached on disk after the first run."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    return _jit(function, fastmath=False)


def vectorised(function: Function) -> Function:
    """As `compiled`, but sums may be reordered, which lets them use SIMD."""
    return _jit(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def _jit(function: Function, fastmath: bool | set[str]) -> Function:
    dispatcher = numba.njit(error_model="numpy", fastmath=fastmath)(function)
    # Where neither the installation nor the home folder can be written, each start compiles.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return cast(Function, dispatcher)
