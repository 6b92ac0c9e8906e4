"""Just-in-time compilation of the per-sample loops, cached on disk after the first run."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    return cast(Function, numba.njit(cache=True, error_model="numpy")(function))


def vectorised(function: Function) -> Function:
    """As `compiled`, but sums may be reordered, which lets them use SIMD."""
    options = {"reassoc", "contract", "nsz", "arcp"}
    return cast(Function, numba.njit(cache=True, error_model="numpy", fastmath=options)(function))
