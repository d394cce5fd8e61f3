import gc
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import exprclass as ec


@pytest.fixture
def adata():
    return ec.datasets.simulate(20, 300, missing=0.01)


FRESH_PROCESS = """
import json
from concurrent.futures import ThreadPoolExecutor
import anndata, numpy as np, exprclass as ec
from IPython.core.interactiveshell import InteractiveShell

seen, adata = {}, ec.datasets.simulate(10, 50)
eset = ThreadPoolExecutor().submit(ec.r.to_eset, adata).result()
from rpy2.robjects import r
seen["thread"] = list(r["dim"](eset))

shell = InteractiveShell.instance(user_ns={"ec": ec, "adata": adata})
for extension, option in [("rpy2.ipython", "-c ec.r.converter"), ("exprclass.r", "")]:
    shell.run_line_magic("load_ext", extension)
    shell.run_cell_magic("R", "-i adata -o small " + option, "small <- adata[1:3, ]; small$twice <- 2 * small$time")
    small = shell.user_ns.pop("small")
    seen[extension] = [*small.shape, small.obs["twice"].tolist() == (2 * adata.obs["time"]).tolist()]

r("mem.maxVSize(100)")
try:
    ec.r.to_eset(anndata.AnnData(np.zeros((4000, 4000))))
except Exception as error:
    seen["limit"] = str(error)
print(json.dumps(seen))
"""


@pytest.fixture(scope="module")
def in_fresh_process(live_r):
    """What happened in a process of its own, for steps that change R or Python for good."""
    pytest.importorskip("IPython")
    done = subprocess.run([sys.executable, "-c", FRESH_PROCESS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_converter_passes_anndata_to_r_functions_and_back(r, adata):
    subset, table = r("function(x) x[1:5, x$group == 'B']"), r("function(x) pData(x)")
    with ec.r.converter.context():
        back, obs = subset(adata), table(adata)
    np.testing.assert_array_equal(back.X, adata[adata.obs["group"] == "B", :5].X)
    assert obs["time"].tolist() == adata.obs["time"].tolist()


def test_the_converter_leaves_other_s4_objects_and_rpy2s_defaults_alone(r, adata):
    with ec.r.converter.context():
        assert r("MIAME()").rclass[0] == "MIAME"
    assert not isinstance(r("ExpressionSet()"), AnnData)


@pytest.mark.parametrize("extension", ["exprclass.r", "rpy2.ipython"])
def test_the_r_magic_takes_and_gives_anndata(in_fresh_process, extension):
    assert in_fresh_process[extension] == [10, 3, True]


def test_threads_convert_at_the_same_time(r, adata):
    with ThreadPoolExecutor(4) as pool:
        copies = list(pool.map(lambda part: ec.r.from_eset(ec.r.to_eset(part)), [adata[i:] for i in range(12)]))
    for i, copy in enumerate(copies):
        np.testing.assert_array_equal(copy.X, adata.X[i:])


def test_r_started_by_a_thread_still_serves_the_main_one(in_fresh_process):
    assert in_fresh_process["thread"] == [50, 10]


def test_neither_side_depends_on_the_others_memory(r, adata):
    values = adata.X.copy()
    eset = ec.r.to_eset(adata)
    adata.X[:] = 0
    r("gc()")
    first, second = ec.r.from_eset(eset), ec.r.from_eset(eset)
    second.X[:] = 0
    np.testing.assert_array_equal(ec.r.from_eset(eset).X, values)
    del eset
    gc.collect()
    r("gc(); invisible(replicate(20, rep(-1, 6000), simplify = FALSE))")
    np.testing.assert_array_equal(first.X, values)


def test_a_garbage_collector_that_runs_all_the_time_does_no_harm(r, adata):
    ec.r.to_eset(adata)
    r("gctorture2(400)")
    try:
        back = ec.r.from_eset(ec.r.to_eset(adata))
    finally:
        r("gctorture(FALSE)")
    np.testing.assert_array_equal(back.X, adata.X)
    pd.testing.assert_frame_equal(back.obs, adata.obs)


@pytest.mark.parametrize(("dtype", "order"), [("float64", "C"), ("float32", "F"), ("int64", "C"), ("bool", "F")])
def test_a_matrix_of_many_blocks_arrives_whole(r, dtype, order):
    values = np.random.default_rng(0).integers(0, 2 if dtype == "bool" else 99, (1100, 2000)).astype(dtype, order=order)
    eset = ec.r.to_eset(AnnData(values))
    assert list(r("function(x) colSums(exprs(x))")(eset)) == values.sum(axis=1).tolist()
    back = ec.r.from_eset(eset).X
    assert back.dtype == dtype
    assert np.array_equal(back, values)


def test_a_limit_on_rs_memory_gives_an_error_and_no_crash(in_fresh_process):
    assert "vector memory" in in_fresh_process["limit"]


def test_the_wrong_kind_of_object_is_named(r, adata):
    with pytest.raises(TypeError, match="not its matrix"):
        ec.r.from_eset(r("diag(2)"))
    with pytest.raises(TypeError, match="not Python's str"):
        ec.r.from_eset("ALL")
    with pytest.raises(TypeError, match="needs an AnnData with samples in rows, not a DataFrame"):
        ec.r.to_eset(adata.to_df())


@pytest.mark.parametrize("odd", ["plain", "é", "x" * 300, "two\nlines\t"])
@pytest.mark.parametrize("place", [0, 150, 299])
def test_many_names_cross_whatever_one_of_them_is(live_r, odd, place):
    adata = ec.datasets.simulate(4, 300)
    adata.var_names = [odd if number == place else "g" * (number % 40) + str(number) for number in range(300)]
    assert ec.r.from_eset(ec.r.to_eset(adata)).var_names.tolist() == adata.var_names.tolist()
