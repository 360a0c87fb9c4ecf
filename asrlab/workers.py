"""The default executor: processes on this machine, any of which may die without harming the others."""

import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import loky
import psutil
import torch

_SHARING_A_GPU = 4
_BYTES_EACH = 2 * 10**9


class Workers(ThreadPoolExecutor):
    """By default a process for each core, or up to four for each GPU, as far as memory allows.

    Those have one thread each, and a `count` that is given shares the cores out.
    Each thread here minds one process. They are loky's, so a script needs no `__main__` guard.
    """

    def __init__(self, count: int | None, device: torch.device) -> None:
        cores, gpus = torch.get_num_threads(), torch.cuda.device_count() if device.type == "cuda" else 0
        if count is not None and not 1 <= count <= 1024:
            raise ValueError(f"there must be from 1 to 1,024 workers, not {count}")
        room = max(1, psutil.virtual_memory().available // _BYTES_EACH)
        super().__init__(count or min(cores, room, _SHARING_A_GPU * gpus or cores))
        self._threads_each, self._gpus = max(1, cores // (count or cores)), gpus
        self._pools: dict[int, Any] = {}  # by thread
        self._dead: set[int] = set()
        self._starting, self._halted = threading.Lock(), False

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return super().submit(self._call, fn, *args, **kwargs)

    def __exit__(self, kind: type[BaseException] | None, *details: Any) -> None:
        """After an error or an interrupt, work in hand is stopped and not waited for."""
        self.shutdown(wait=kind is None, cancel_futures=kind is not None)
        with self._starting:
            self._halted = True
        for pool in list(self._pools.values()):
            pool.shutdown(kill_workers=True)

    def _call(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        with self._starting:
            if self._halted:
                raise BrokenExecutor("the workers have been stopped")
            thread = threading.get_ident()
            if thread not in self._pools or thread in self._dead:
                self._pools[thread] = self._start([*self._pools, thread].index(thread))
                self._dead.discard(thread)
            future = self._pools[thread].submit(fn, *args, **kwargs)
        try:
            return future.result()
        except loky.BrokenProcessPool:
            self._dead.add(thread)
            raise BrokenExecutor("its process died, perhaps for want of memory; try fewer workers") from None

    def _start(self, index: int) -> Any:
        env = {f"{pool}_NUM_THREADS": str(self._threads_each) for pool in ("OMP", "MKL", "OPENBLAS", "NUMBA")}
        # glibc would otherwise hand each step's memory back, and fault it in again at the next.
        env |= dict.fromkeys(["MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"], str(2**28))
        env["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e13"  # a larger model than the last is no leak
        gpu = index % self._gpus if self._gpus else None
        return loky.ProcessPoolExecutor(1, initializer=_prepare, initargs=(os.getpid(), gpu), env=env)


def _prepare(parent: int, gpu: int | None) -> None:
    def die_with_parent() -> None:  # or after `kill -9` it would train on, and keep its run locked
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    threading.Thread(target=die_with_parent, daemon=True).start()
    if gpu is not None:
        torch.cuda.set_device(gpu)
