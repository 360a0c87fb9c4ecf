"""Compiling and caching Numba kernels, and handing them tensors."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from platformdirs import user_cache_path
from torch import Tensor

Array = NDArray[Any]
Strides = tuple[int, ...]
Function = Callable[..., Any]
_LAUNCH = threading.Lock()  # Numba's fallback thread pool aborts the process if two threads enter it


class _OnFirstUse:
    """Stands in for a compiled function, so that greedy decoding never waits for Numba's import."""

    def __init__(self, function: Function, cached: bool, **options: Any) -> None:
        self.py_func, self.cached, self.options = function, cached, options
        self.__wrapped__ = function  # so that `inspect` finds its source

    @cached_property
    def compiled(self) -> Any:
        import numba

        compiled = numba.njit(**self.options)(self.py_func)
        if self.cached:  # left to itself, Numba would cache inside the installed package
            settings: Any = numba.config
            chosen = settings.CACHE_DIR
            settings.CACHE_DIR = chosen or str(user_cache_path("asrlab", appauthor=False) / "kernels")
            with suppress(RuntimeError):  # there is no folder to write to, so each process compiles
                compiled.enable_caching()
            settings.CACHE_DIR = chosen
        return compiled

    @property
    def _numba_type_(self) -> Any:
        """What Numba asks of a name that a kernel calls."""
        return self.compiled._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled(*arguments)


def helper(function: Function, **options: Any) -> Function:
    """Compiled only as a part of the kernels that call it, which is quicker than with wrappers of its own."""
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return _OnFirstUse(function, cached=False, error_model="numpy", **options)


def lookup(function: Function) -> Function:
    """A `helper` that makes no array, and so need not count references, which can cost more than its work."""
    return helper(function, _nrt=False)


def serial_kernel(function: Function) -> Function:
    """Compile a function of arrays on first use."""
    return _OnFirstUse(function, cached=True, nogil=True, error_model="numpy")


def kernel(function: Function) -> Function:
    """Compile a `prange` loop on first use, to be called with contiguous tensors, on torch's thread count."""
    import numba

    compiled = _OnFirstUse(function, cached=True, parallel=True, nogil=True)

    def launch(*arguments: Any) -> None:
        threads = torch.get_num_threads()
        arrays = [x.numpy(force=True) if isinstance(x, Tensor) else x for x in arguments]
        with _LAUNCH:
            before = numba.get_num_threads()
            if torch.get_num_threads() != threads:  # starting Numba's pool resets the count that they share
                torch.set_num_threads(threads)
            if before <= threads:
                compiled(*arrays)
                return
            numba.set_num_threads(threads)
            try:
                compiled(*arrays)
            finally:
                numba.set_num_threads(before)

    return launch


def with_room(table: Array, used: int, more: int) -> Array:
    """A table that a kernel appends rows to: itself, or a larger copy if `more` would not fit."""
    if used + more <= len(table):
        return table
    larger = np.empty((max(used + more, 2 * len(table)), *table.shape[1:]), table.dtype)
    larger[:used] = table[:used]
    return larger


def zeros(shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    """NumPy asks for huge pages, which are several times quicker to touch for the first time than torch's."""
    return torch.from_numpy(np.zeros(shape, np.float64 if dtype == torch.float64 else np.float32))


def flat(view: Tensor) -> tuple[Tensor, Strides]:
    """A view as its memory and its strides: Numba would compile again for each kind of layout."""
    span = 1 + sum((size - 1) * stride for size, stride in zip(view.shape, view.stride(), strict=True))
    return view.as_strided((span,), (1,)), view.stride()
