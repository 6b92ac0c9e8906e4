"""Just-in-time compilation of the per-sample loops, cached on disk after the first run."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

logger = logging.getLogger(__name__)

COMPILED_FOLDERS = ("imu", "gyro", "displacement", "ekf")

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    return _jit(function, fastmath=False)


def vectorised(function: Function) -> Function:
    """As `compiled`, but sums may be reordered, which lets them use SIMD."""
    return _jit(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def _jit(function: Function, fastmath: bool | set[str]) -> Function:
    dispatcher: Any = numba.njit(error_model="numpy", fastmath=fastmath)(function)
    # Where neither the installation nor the home folder can be written, each start compiles.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
        # numba watches only a function's own file, yet builds in its callees and their constants.
        dispatcher._cache._cache_file._source_stamp = _sources_digest()
    return cast(Function, dispatcher)


@cache
def _sources_digest() -> str:
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted(file for name in COMPILED_FOLDERS for file in (package / name).glob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


class _Announcer(event.Listener):
    """numba calls it only when its cache has failed."""

    announced = False

    def on_start(self, _: event.Event) -> None:
        if not self.announced:
            self.announced = True
            logger.info(
                "compiling for this machine, once, which can take two minutes; "
                "`gyronet compile` does it ahead of time"
            )

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
