"""Compile hot loops with Numba, and keep the machine code in the user's cache folder."""

import atexit
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import numba
import numpy as np
import platformdirs
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.runtime import rtsys
from numba.core.sigutils import normalize_signature
from numba.extending import is_jitted

from faultbound.numerics.compiler import Kernel

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered, which lets loops use vector instructions. NaN keeps its meaning.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


@cache
def cache_folder() -> Path:
    """FAULTBOUND_CACHE or the platform's cache folder; one for this process where neither can be written."""
    folder = Path(os.environ.get("FAULTBOUND_CACHE") or platformdirs.user_cache_dir("faultbound", False))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        folder = Path(tempfile.mkdtemp(prefix="faultbound-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@cache
def _fingerprint() -> str:
    """Changes with any module. Numba sees only a kernel's own file, and not the constants that it imports."""
    digest = hashlib.sha256(numba.__version__.encode())
    for path in sorted(Path(__file__).parent.parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16] + "-checked" * bool(numba.config.BOUNDSCHECK)


class _Cache(FunctionCache):  # type: ignore[misc]
    """A file that cannot be read or written, as after a power cut or on a full disk, only costs a compilation."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # Numba would load its whole compiler too, which takes a quarter of a warm start
        try:
            found = self._load_overload(signature, context)
            # Processes that save two versions of a kernel at the same moment can give both one file.
            return found if found and found.signature.args == normalize_signature(signature)[0] else None
        except Exception:  # unpickling damaged bytes can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):
            super().save_overload(*arguments)


def _cached(compiled: Any, function: Callable[..., Any]) -> Any:
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_folder() / "kernels" / _fingerprint())
    try:
        compiled._cache = _Cache(function)
    finally:
        numba.config.CACHE_DIR = usual
    return compiled


def _compiled(function: F, **options: Any) -> F:
    return cast(F, _cached(Kernel(function, fastmath=FAST_MATH, error_model="numpy", **options), function))


def callback(function: Callable[..., None]) -> Any:
    """Compile `function(work, settings, count)` now, so that kernels can call it by its `address`."""
    signature = (*[numba.types.CPointer(numba.float64)] * 2, numba.int64), numba.void
    options = {"error_model": "numpy", "fastmath": {"contract", "arcp"}}
    compiled = _cached(CFunc(function, signature, locals={}, options=options), function)
    compiled.compile()
    return compiled


def kernel(function: F) -> F:
    """Compile a function on first use. Division by zero gives inf or NaN, as in NumPy."""
    return _compiled(function)


def leaf(function: F) -> F:
    """A kernel that makes no arrays. It skips reference counting, which dominates small inner functions."""
    return _compiled(function, _nrt=False, forceinline=True)


def inner(function: F) -> F:
    """A leaf that is long or seldom called, and so is not copied into its callers."""
    return _compiled(function, _nrt=False, forceinline=False)


@leaf
def is_finite(value: float) -> bool:
    """For kernels. Numba's own test subtracts a value from itself, which reordered sums can fold away."""
    return abs(value) < np.inf


_bound: WeakKeyDictionary[Any, dict[Any, Callable[..., Any]]] = WeakKeyDictionary()


def _kind(value: Any) -> Any:
    """Tells values apart as their Numba types do, and is far quicker to find."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    if isinstance(value, tuple):
        return type(value), *map(_kind, value)
    return type(value) if isinstance(value, float) else numba.typeof(value)


def bind(function: Callable[..., Any], *fixed: Any, counts: int) -> Callable[..., Any]:
    """Fix a kernel's first arguments, leaving `counts` integers. Their types are then worked out only once."""
    if not is_jitted(function):
        return partial(function, *fixed)
    versions, kind = _bound.setdefault(function, {}), _kind(fixed)
    if kind not in versions:
        versions[kind] = cast(Any, function).compile((*map(numba.typeof, fixed), *[numba.int64] * counts))
    return partial(versions[kind], *fixed)
