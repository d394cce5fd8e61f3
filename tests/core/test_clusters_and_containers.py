import os
import subprocess
import sys
import threading
from contextlib import contextmanager

import numpy as np
import pytest
import xarray as xr
from scipy import sparse

import exprclass as ec
from exprclass._core import memory, parallel

GB = 10**9


def in_new_process(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_loops_compile_where_nothing_can_be_cached(tmp_path):
    # Files in the place of the folders stop root too.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "installed.py").write_text(
        "from exprclass._core.compiled import loop\n@loop\ndef twice(x):\n    return 2 * x\n"
    )
    env = {name: value for name, value in os.environ.items() if name not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    code = "from installed import twice; print(twice(21), twice.stats.cache_path)"
    assert in_new_process(code, cwd=tmp_path, env=env | {"HOME": str(tmp_path / "__pycache__")}) == "42 None\n"


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step",
            {
                "job/step/memory.max": "max",
                "job/memory.max": 3 * GB // 10,
                "job/memory.current": 2 * GB // 10,
                "job/memory.stat": f"anon 5\nactive_file {GB // 20}\ninactive_file {GB // 20}",
            },
        ),
        (
            "5:cpu:/other\n4:memory:/docker/seen/from/outside",
            {"memory/memory.limit_in_bytes": 3 * GB // 10, "memory/memory.usage_in_bytes": GB // 10},
        ),
    ],
)
def test_the_memory_guard_sees_a_cgroups_limit(membership, files, tmp_path, monkeypatch):
    for name, content in {"cgroup": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    assert memory.free_memory() == GB // 5
    with pytest.raises(MemoryError, match=r"needs 0.3 GB of memory, and 0.2 GB is free"):
        memory.require_memory(GB / 4 + 1, "This", "")


def test_the_memory_guard_sees_ulimit():
    code = (
        "import psutil, resource; from exprclass._core.memory import free_memory; "
        "resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 10**8,) * 2); "
        "print(free_memory())"
    )
    assert int(in_new_process(code)) == pytest.approx(10**8, rel=0.05)


def test_overlapping_calls_give_blas_its_threads_back(monkeypatch):
    class Blas:
        """One setting that any thread can change, as with threadpoolctl 3.5."""

        n_threads = 8

        @contextmanager
        def limit(self, limits):
            before, self.n_threads = self.n_threads, limits
            yield
            self.n_threads = before

    blas = Blas()
    monkeypatch.setattr(parallel, "_blas", lambda: blas)
    entered, may_leave = threading.Event(), threading.Event()

    def other_call():
        with parallel.one_blas_thread():
            entered.set()
            may_leave.wait()

    other = threading.Thread(target=other_call)
    with parallel.one_blas_thread():
        other.start()
        entered.wait()
        during = blas.n_threads
    may_leave.set()
    other.join()
    assert (during, blas.n_threads) == (1, 8)
    tool = parallel.spares_blas_threads(lambda adata: blas.n_threads)
    assert [tool(np.empty((n, 20_000), dtype=bool)) for n in (100, 1000)] == [1, 8]


@pytest.mark.parametrize("matrix", [np.array, sparse.csr_matrix])
def test_a_backed_file_works_while_a_dask_client_is_active(matrix, tmp_path):
    from distributed import Client

    adata = ec.datasets.simulate(20, 30_000)
    adata.X = matrix(adata.X)
    ec.write(adata, tmp_path / "a.h5ad")
    backed = ec.read(tmp_path / "a.h5ad", backed="r")
    with Client(n_workers=1, processes=False, host="127.0.0.1", protocol="tcp://", dashboard_address=None):
        ec.tl.s2n(backed, "group", n_perms=300, rng=0)
    ec.tl.s2n(adata, "group", n_perms=300, rng=0)
    xr.testing.assert_allclose(ec.get.result(backed, "s2n"), ec.get.result(adata, "s2n"))
