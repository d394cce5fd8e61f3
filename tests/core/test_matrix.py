"""Every matrix that AnnData holds gives the same result, and none is loaded whole."""

import tracemalloc

import anndata
import numpy as np
import pytest
import xarray as xr
from scipy import sparse

import exprclass as ec
from exprclass._core import matrix
from tests import loops


def backed(convert):
    def make(adata, folder):
        loops.annotated(convert(adata.X), adata.obs["group"].to_numpy()).write_h5ad(folder / "a.h5ad")
        return anndata.read_h5ad(folder / "a.h5ad", backed="r")

    return make


def held(convert):
    return lambda adata, folder: loops.annotated(convert(adata.X), adata.obs["group"].to_numpy())


def lazy(x):
    return pytest.importorskip("dask.array").from_array(x, chunks=(7, 25), asarray=False)


CONTAINERS = {
    "float32": held(lambda x: x.astype(np.float32)),
    "fortran": held(np.asfortranarray),
    "view": lambda adata, folder: adata[::-1].copy()[::-1],
    "csr": held(sparse.csr_matrix),
    "csc": held(sparse.csc_array),
    "backed": backed(np.asarray),
    "backed csr": backed(sparse.csr_matrix),
    "backed csc": backed(sparse.csc_matrix),
    "dask": held(lazy),
    "dask csr": held(lambda x: lazy(x).rechunk((7, -1)).map_blocks(sparse.csr_matrix)),
}


def analyse(adata, recipe):
    options = {"rng": 0, "recipe": recipe, "mask_obs": np.arange(30) != 4}
    ec.tl.s2n(adata, "group", n_perms=40, **options)
    ec.tl.neighborhood(adata, "group", n_perms=40, **options)
    ec.tl.vote(adata, "group", 8, n_perms=3, train=np.arange(30) < 26, **options)
    ec.tl.vote(adata, "group", 8, n_perms=0, cv=3, key_added="folds", **options)
    ec.tl.predict(adata, ec.get.model(adata, "folds"))
    return [ec.get.result(adata, key) for key in ("s2n", "neighborhood", "vote", "folds", "predict")]


@pytest.mark.parametrize("recipe", [ec.Recipe(), "counts"])
@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_results(container, recipe, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    x = (rng.poisson(rng.lognormal(4, 1, (30, 60))) * (rng.random((30, 60)) < 0.6)).astype(float)
    x[-12:][rng.random((12, 60)) < 0.05] = np.nan
    plain = loops.annotated(x, list("ABC") * 10)
    other = CONTAINERS[container](plain, tmp_path)
    expected = analyse(plain.copy(), recipe)
    monkeypatch.setattr(matrix, "CHUNK_VALUES", 500)
    monkeypatch.setattr(matrix, "RESIDENT_VALUES", 0)
    for ours, theirs in zip(analyse(other, recipe), expected, strict=True):
        xr.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("container", ["csr", "backed"])
def test_the_whole_matrix_is_never_dense_in_memory(container, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.random((3000, 2000), dtype=np.float32)
    x[x < 0.9] = 0
    adata = CONTAINERS[container](loops.annotated(x, list("AB") * 1500), tmp_path)
    monkeypatch.setattr(matrix, "CHUNK_VALUES", 2**15)

    def tools():
        ec.tl.s2n(adata, "group", n_perms=8, n_jobs=2)
        ec.tl.neighborhood(adata, "group", n_perms=8, n_jobs=2)
        ec.tl.vote(adata, "group", 10, cv=3, n_perms=0, n_jobs=2)
        ec.tl.predict(adata, ec.get.model(adata, "vote"))

    tools()  # imports and compiles
    tracemalloc.start()
    tools()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes


def test_a_dense_matrix_that_cannot_fit_is_refused_with_its_size():
    x = sparse.csr_matrix(([1.5], ([0], [0])), shape=(200_000, 200_000))
    with pytest.raises(MemoryError, match=r"needs 1,280\.0 GB.*mask_var="):
        ec.tl.s2n(loops.annotated(x, list("AB") * 100_000), "group", center="median")


def test_duplicate_entries_of_a_sparse_matrix_add_up():
    x = sparse.csr_matrix(([1.5, 2.0, 1.0, 4.0, 7.0], [0, 0, 0, 0, 0], [0, 2, 3, 4, 5]), shape=(4, 1))
    result = ec.tl.s2n(loops.annotated(x, list("AABB")), "group", copy=True)
    assert result.var["s2n"].iloc[0] == pytest.approx(loops.gene_score([4, 7], [3.5, 1]))


def test_a_signature_on_many_samples_builds_no_table_of_samples_by_samples():
    adata = ec.datasets.simulate(8000, 30, n_markers=5)
    ec.tl.signature(adata[::200].copy(), "group", good="A", n_genes=5, n_perms=0)  # imports and compiles
    tracemalloc.start()
    ec.tl.signature(adata, "group", good="A", n_genes=5, n_perms=0, cv=2, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * adata.n_obs**2


@pytest.mark.parametrize("n_taken", [3, 150])
def test_genes_taken_after_a_log_are_the_only_ones_logged(n_taken, monkeypatch):
    monkeypatch.setattr(matrix, "RESIDENT_VALUES", 1000)
    rng, widths = np.random.default_rng(0), set()
    values, rows = rng.random((50, 400)) + 1, np.arange(50) % 4 > 0
    first, second = rng.permutation(400)[:300], rng.permutation(300)[:n_taken]

    def log(block):
        widths.add(block.shape[1])
        return np.log(block)

    x = matrix.Matrix.of(values, rows=rows).take(columns=first).map(log, by_value=True).take(columns=second)
    np.testing.assert_array_equal(x.dense(), np.log(values[rows][:, first[second]]))
    assert (widths, x.genes.tolist()) == ({n_taken}, first[second].tolist())


def test_an_infinite_value_in_a_large_matrix_is_named_unless_it_is_masked(monkeypatch):
    monkeypatch.setattr(matrix, "RESIDENT_VALUES", 0)
    adata = ec.datasets.simulate(20, 60, n_markers=5)
    adata.X[19, 59] = -np.inf
    with pytest.raises(ValueError, match=f"infinite values, first at sample '{adata.obs_names[19]}'"):
        ec.tl.s2n(adata, "group")
    ec.tl.s2n(adata, "group", mask_obs=np.arange(20) < 19)
    assert np.isfinite(adata.var["s2n"]).all()
