"""Run blocks of work on threads or on a dask cluster, in order, with a progress bar."""

import pickle
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache, partial, wraps
from itertools import islice
from math import prod
from typing import Any, TypeVar, cast

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

Block = TypeVar("Block")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

_PROGRESS_DELAY = 2.0
_VALUES_AT_ONCE = 2**28
_SMALL_MATRIX = 2**22
_inside = threading.local()
_blas_setting = threading.Lock()


def spans(total: int, size: int) -> list[slice]:
    """Cut ``range(total)`` into slices. The size must never depend on the number of workers: rounding follows it."""
    size = max(1, size)
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def generator(seed: int, *place: int) -> np.random.Generator:
    """Give each place in a job its own random stream, the same wherever and whenever that block runs."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=place))


def map_blocks(
    function: Callable[[Block], Result],
    blocks: Sequence[Block],
    n_jobs: int | None = None,
    progress: str | None = None,
    *,
    local: bool = False,
    size: int = 1,
) -> Iterator[Result]:
    """Yield ``function(block)`` for each block, in order, with few results in memory at once.

    With ``n_jobs=None`` the blocks go to the active ``dask.distributed`` client if there is one (unless they are
    `local`, or read an open file), and otherwise to a thread for each core. BLAS gets one thread a block, so that the
    two never compete. A call from inside one of several blocks runs serially. Blocks that each hold so many values
    (`size`) that memory would run short get fewer threads.
    """
    workers = min(_n_threads(n_jobs), max(2, _VALUES_AT_ONCE // max(size, 1)))
    if getattr(_inside, "block", False):
        yield from map(function, blocks)
        return
    client = _active_client() if n_jobs is None and len(blocks) > 1 and not local else None
    if client is not None and (packed := _packed(function)) is not None:
        results = _on_cluster(client, packed, blocks)
    elif workers > 1 and len(blocks) > 1:
        results = _on_threads(function, blocks, workers)
    elif len(blocks) == 1 and n_jobs != 1:
        results = map(function, blocks)
    else:
        results = (_run(function, block) for block in blocks)
    if progress and len(blocks) > 1:
        from tqdm import tqdm

        results = tqdm(
            results, progress, len(blocks), leave=False, unit="block", delay=_PROGRESS_DELAY, mininterval=0.5
        )
    with one_blas_thread():
        yield from results


def map_rows(function: Callable[[np.ndarray], Result], values: np.ndarray, height: int) -> list[Result]:
    """Apply a function to each so many rows of an array, on local threads."""
    return list(map_blocks(function, [values[span] for span in spans(len(values), height)], local=True))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS from starting threads, which go on spinning after a product and slow down ours.

    The setting is the whole process's, so one call at a time holds it: a second would later restore the first's 1.
    """
    with ExitStack() as held:
        if _blas_setting.acquire(blocking=False):
            held.callback(_blas_setting.release)
            held.enter_context(_blas().limit(limits=1))
        yield


def spares_blas_threads(tool: Function) -> Function:
    """Run a tool on one BLAS thread if its object is small: there the spinning costs more than any product."""

    @wraps(tool)
    def sparing(adata: Any, *args: Any, **kwargs: Any) -> Any:
        with one_blas_thread() if prod(getattr(adata, "shape", ())) <= _SMALL_MATRIX else nullcontext():
            return tool(adata, *args, **kwargs)

    return cast("Function", sparing)


@cache
def _blas() -> ThreadpoolController:
    # The controller knows only the libraries that are loaded, and SciPy has a BLAS of its own.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController().select(user_api="blas")


@cache
def _n_cores() -> int:
    return joblib.cpu_count()


def _n_threads(n_jobs: int | None) -> int:
    if n_jobs is None:
        return _n_cores()
    if not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a number of threads, or None or -1 for all cores, not {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, _n_cores() + 1 + int(n_jobs))


def _run(function: Callable[[Block], Result], block: Block) -> Result:
    _inside.block = True
    try:
        return function(block)
    finally:
        _inside.block = False


def _in_order(submit: Callable[[Block], Any], blocks: Sequence[Block], ahead: int) -> Iterator[Any]:
    waiting = iter(blocks)
    futures = deque(map(submit, islice(waiting, ahead)))
    try:
        while futures:
            result = futures.popleft().result()
            futures.extend(map(submit, islice(waiting, 1)))
            yield result
    finally:
        for future in futures:
            future.cancel()


def _on_threads(function: Callable[[Block], Result], blocks: Sequence[Block], workers: int) -> Iterator[Result]:
    with ThreadPoolExecutor(workers) as pool:
        yield from _in_order(partial(pool.submit, partial(_run, function)), blocks, workers + 1)


def _active_client() -> Any:
    distributed = sys.modules.get("distributed")
    try:
        return distributed and distributed.default_client()
    except ValueError:
        return None


def _packed(function: Callable[..., Any]) -> bytes | None:
    """Serialise a function with its data, unless that cannot leave this process, as an open file cannot."""
    import cloudpickle

    try:
        return cloudpickle.dumps(function)
    except (TypeError, pickle.PicklingError):
        return None


def _on_cluster(client: Any, packed: bytes, blocks: Sequence[Block]) -> Iterator[Any]:
    # A task, unlike scattered data, is run again when the worker that held its result dies.
    shared = client.submit(pickle.loads, packed, pure=False)
    ahead = 2 * max(1, sum(client.nthreads().values()))
    yield from _in_order(lambda block: client.submit(_run_remotely, shared, block, pure=False), blocks, ahead)


def _run_remotely(function: Callable[[Block], Result], block: Block) -> Result:
    with one_blas_thread():
        return _run(function, block)
