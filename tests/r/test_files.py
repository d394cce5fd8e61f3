"""Files that R saves are read with R's values, and R finds valid those that are written here."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import exprclass as ec

pytestmark = pytest.mark.filterwarnings("error:Not carried")

SETUP = """
m <- matrix(c(1L, 0L, 3L, 2L, 9L, 4L, 5L, 6L, 7L, 0L, 8L, 1L, 0L, 2L, 5L, 3L, 3L, 4L, 0L, 6L), 5,
            dimnames = list(c("GA", "GB", "GC", "GD", "GE"), c("ann", "bob", "cyd", "dee")))
arm <- factor(c("a", "b", "b", "a"))
sheet <- data.frame(arm, age = c(50L, NA, 60L, 41L), row.names = colnames(m))
SE <- SummarizedExperiment::SummarizedExperiment
ranges <- GenomicRanges::GRanges(c("1:1-9:+", "1:20-29:+", "2:5-9:-", "1:40-49", "3:1-2"))
exons <- S4Vectors::split(c(ranges, ranges[1:2]), rownames(m)[c(1:5, 1, 4)])
"""
X = np.array([[1, 0, 3, 2, 9], [4, 5, 6, 7, 0], [8, 1, 0, 2, 5], [3, 3, 4, 0, 6]])
SAMPLES, GENES, ARMS = ["ann", "bob", "cyd", "dee"], ["GA", "GB", "GC", "GD", "GE"], ["a", "b", "b", "a"]
SCE = """SingleCellExperiment::SingleCellExperiment(
  list(counts = Matrix::Matrix(m, sparse = TRUE), logcounts = log1p(m)), colData = sheet,
  reducedDims = list(PCA = matrix(1:8 / 2, 4, dimnames = list(NULL, c("PC1", "PC2"))))
)"""
WITH_ARMS = {
    "SummarizedExperiment": "SE(list(counts = m), colData = sheet)",
    "ranged": "SE(list(counts = m), colData = sheet, rowRanges = ranges)",
    "exons": "SE(list(counts = m), colData = sheet, rowRanges = exons)",
    "SingleCellExperiment": SCE,
    "assays by reference": """local({
      se <- SE(list(counts = m), colData = sheet)
      se@assays <- methods::new('ShallowSimpleListAssays', data = S4Vectors::SimpleList(counts = m))
      se
    })""",
    "DGEList": "edgeR::DGEList(m, samples = sheet, genes = data.frame(length = 1:5))",
    "EList": "methods::new('EList', list(E = m, weights = m / 2, targets = sheet, design = model.matrix(~arm)))",
    "with labels": "list(x = m, arm = arm)",
    "transposed, with labels": "list(x = t(m), arm = arm)",
    "with a table in another order": "list(counts = m, info = sheet[4:1, ])",
    "with a table of more samples": "list(m, data.frame(id = c(colnames(m)[4:1], 'eve'), arm = arm[c(4:1, 1)]))",
    "with a DataFrame": "list(counts = m, info = S4Vectors::DataFrame(sheet))",
    "with named labels": "list(m = m, arm = setNames(arm, colnames(m))[c(2, 1, 4, 3)])",
    "frame of samples": "data.frame(arm, t(m))",
    "matrix in a frame": "data.frame(arm, x = I(t(m)))",
}
BARE = {
    "matrix": "m",
    "frame": "as.data.frame(m)",
    "tibble": "tibble::as_tibble(m, rownames = 'gene_id')",
    "frame with a length": "data.frame(Geneid = rownames(m), Length = 101:105, m, row.names = NULL)",
    "tximport": "list(abundance = m / 2, counts = m, length = m + 100, countsFromAbundance = 'no')",
    "dgCMatrix": "Matrix::Matrix(m, sparse = TRUE)",
    "dgTMatrix": "methods::as(Matrix::Matrix(m, sparse = TRUE), 'TsparseMatrix')",
    "dgRMatrix": "methods::as(Matrix::Matrix(m, sparse = TRUE), 'RsparseMatrix')",
}


@pytest.fixture(scope="module")
def run(r_with):
    live = r_with("SingleCellExperiment", "edgeR", "tibble")
    scope = live("new.env()")
    evaluate = live("function(code, scope) eval(parse(text = code), scope)")
    evaluate(SETUP, scope)
    return lambda code: evaluate(code, scope)


@pytest.fixture
def saved(run, tmp_path):
    def save(code, workspace=False):
        path = tmp_path / ("x.RData" if workspace else "x.rds")
        how = "save(list = names(x), envir = list2env(x)," if workspace else "saveRDS(x,"
        run(f"x <- {code}; {how} file = '{path}')")
        return path

    return save


@pytest.fixture
def in_r(run, tmp_path):
    """Write an AnnData, and open it in R as `y`."""

    def write(adata, **options):
        ec.write(adata, tmp_path / "y.rds", **options)
        run(f"y <- readRDS('{tmp_path / 'y.rds'}'); validObject(y, complete = TRUE)")
        return tmp_path / "y.rds"

    return write


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@pytest.mark.parametrize("name", WITH_ARMS | BARE)
def test_each_class_gives_the_same_from_a_file_and_through_the_bridge(run, saved, name):
    code = (WITH_ARMS | BARE)[name]
    for adata in (ec.read(saved(code)), ec.r.to_anndata(run(code))):
        np.testing.assert_array_equal(dense(adata.X), X)
        assert (list(adata.obs_names), list(adata.var_names)) == (SAMPLES, GENES)
        assert name in BARE or adata.obs["arm"].tolist() == ARMS


def test_a_deseq_data_set_is_read_and_its_design_is_named(run, r_with, saved, in_r):
    r_with("DESeq2")
    path = saved("DESeq2::estimateSizeFactors(DESeq2::DESeqDataSetFromMatrix(m + 1L, sheet, ~arm))")
    with pytest.warns(UserWarning, match="DESeqDataSet and its slots design"):
        adata = ec.read(path)
    assert adata.obs["sizeFactor"].tolist() == list(run("x$sizeFactor"))
    in_r(adata)
    assert run("identical(DESeq2::counts(DESeq2::DESeqDataSet(y, ~arm)), m + 1L)")[0]


def test_limmas_weights_and_design_and_edgers_dispersions_arrive(run, saved):
    adata = ec.read(saved("limma::voom(edgeR::DGEList(m), model.matrix(~arm))"))
    np.testing.assert_array_equal(adata.layers["weights"].ravel(), run("as.vector(x$weights)"))
    assert adata.obsm["design"]["armb"].tolist() == [0, 1, 1, 0]
    adata = ec.read(saved("edgeR::estimateDisp(edgeR::DGEList(m), model.matrix(~arm))"))
    assert adata.var["tagwise.dispersion"].tolist() == list(run("x$tagwise.dispersion"))


def test_reduced_dimensions_go_both_ways_and_another_assay_can_be_x(run, saved, in_r):
    adata = ec.read(saved(SCE), assay="logcounts")
    np.testing.assert_allclose(adata.X, np.log1p(X))
    assert adata.obsm["PCA"].tolist() == [[0.5, 2.5], [1, 3], [1.5, 3.5], [2, 4]]
    in_r(adata[[3, 0]])
    assert run("identical(SingleCellExperiment::reducedDim(y), SingleCellExperiment::reducedDim(x[, c(4, 1)]))")[0]


@pytest.mark.parametrize("name", ["SummarizedExperiment", "ranged", "exons"])
def test_a_summarized_experiment_is_written_as_it_came_and_follows_subsetting(run, saved, in_r, name):
    in_r(ec.read(saved(WITH_ARMS[name]))[[2, 0], [3, 0, 1]])
    for part in ("assay", "colData", "rowData", "rowRanges"):
        assert run(f"identical(SummarizedExperiment::{part}(y), SummarizedExperiment::{part}(x[c(4, 1, 2), c(3, 1)]))")[
            0
        ]


def test_counts_arrive_as_counts_and_nothing_else_does(run, in_r):
    adata = ec.datasets.simulate(12, 60, counts=True)
    back = ec.read(in_r(adata, r_class="SummarizedExperiment"))
    assert list(run("SummarizedExperiment::assayNames(y)")) == ["counts"]
    ec.pp.recipe(back, "counts")
    in_r(back)
    assert "counts" not in list(run("SummarizedExperiment::assayNames(y)"))
    back.layers["counts"] = adata[:, back.var_names].X.copy()
    again = ec.read(in_r(back))
    assert list(run("SummarizedExperiment::assayNames(y)")) == ["counts", "X"]
    np.testing.assert_array_equal(again.X, back.X)


@pytest.fixture(scope="module")
def analysed():
    adata = ec.datasets.simulate(16, 40)
    adata.obsm["X_pca"], adata.layers["twice"] = adata.X[:, :2].copy(), sparse.csr_matrix(adata.X * 2)
    ec.tl.vote(adata, "group", n_genes=4, n_perms=0)
    return adata


def test_results_come_back_whole_from_a_summarized_experiment(in_r, analysed):
    back = ec.read(in_r(analysed, r_class="SummarizedExperiment"))
    pd.testing.assert_frame_equal(back.to_df(), analysed.to_df())
    pd.testing.assert_frame_equal(back.obs, analysed.obs)
    pd.testing.assert_frame_equal(back.var, analysed.var)
    np.testing.assert_array_equal(back.obsm["X_pca"], analysed.obsm["X_pca"])
    assert (back.layers["twice"] != analysed.layers["twice"]).nnz == 0
    assert ec.get.result(back, "vote").identical(ec.get.result(analysed, "vote"))


def test_results_survive_rs_coercion_of_an_eset(saved, in_r, analysed):
    analysed = analysed.copy()
    analysed.layers["a_first"] = analysed.X + 1
    in_r(analysed)
    back = ec.read(saved("methods::as(y, 'SummarizedExperiment')"))
    np.testing.assert_array_equal(back.X, analysed.X)
    assert ec.get.result(back, "vote").identical(ec.get.result(analysed, "vote"))


def test_what_is_ambiguous_is_asked_and_the_advice_works(saved):
    path = saved("t(m)")
    with pytest.raises(ValueError, match="samples='rows' if 'ann'"):
        ec.read(path)
    np.testing.assert_array_equal(ec.read(path, samples="rows").X, X)
    path = saved("list(train = m, test = m[, 1:3], arm = arm)", workspace=True)
    with pytest.raises(ValueError, match=r"name=, among \['train', 'test'\]"):
        ec.read(path)
    assert ec.read(path, name="train").obs["arm"].tolist() == ARMS
    assert list(ec.read(path, name="test").obs) == []


def test_statistics_and_outcomes_become_no_samples_or_genes(saved):
    adata = ec.read(saved("data.frame(m, baseMean = rowMeans(m), padj = 1:5 / 10)"))
    assert (list(adata.obs_names), list(adata.var)) == (SAMPLES, ["baseMean", "padj"])
    adata = ec.read(saved("rbind(m, OS.time = c(120, 45, 800, 33))"))
    assert (list(adata.var_names), list(adata.obs)) == (GENES, ["OS.time"])
    with pytest.raises(KeyError, match="Did you mean 'ann'"):
        ec.read(saved("m"), annotations="Ann")


def test_default_names_match_by_order_and_not_a_column_of_ranks(saved):
    adata = ec.read(
        saved("list(x = `dimnames<-`(m, list(1:5, 1:4)), samples = data.frame(rank = c(2L, 1L, 4L, 3L), arm))")
    )
    assert adata.obs["arm"].tolist() == ARMS


def test_a_table_of_other_samples_is_not_attached_by_order(saved):
    assert list(ec.read(saved("list(m = m, other = `rownames<-`(sheet, c('ann', 'x', 'y', 'z')))")).obs) == []


@pytest.mark.parametrize("sheet", ["sheet[4:1, ]", "tibble::as_tibble(sheet, rownames = 'sample')[4:1, ]"])
def test_obs_takes_an_rds(saved, tmp_path, sheet):
    table = saved(sheet).rename(tmp_path / "sheet.rds")
    obs = ec.read(saved("t(m)"), obs=table).obs
    assert (obs["arm"].tolist(), obs["age"].mean()) == (ARMS, pytest.approx(151 / 3))


def test_multtests_golub_opens_with_its_classes_and_probes(run, r_with):
    r_with("multtest")
    adata = ec.read(run("data(golub, package = 'multtest'); system.file('data/golub.RData', package = 'multtest')")[0])
    np.testing.assert_array_equal(adata.X.ravel(), run("as.vector(golub)"))
    assert adata.obs["golub.cl"].tolist() == list(run("golub.cl"))
    assert list(adata.var_names) == list(run("golub.gnames[, 3]"))


PUBLIC = {
    **{
        f"{place}.{kind}": f"Biobase::exprs({name})"
        for place, kind, name in [
            ("cohorts/crcTCGAsubset", "rda", "crcTCGAsubset"),
            ("cohorts/mcrcOSLOsubset", "rda", "mcrcOSLOsubset"),
            ("formats/Golub_Train", "rda", "Golub_Train"),
            ("studies/Golub_Merge", "rda", "Golub_Merge"),
            ("studies/VEER", "RData", "VEER"),
            ("studies/VEER1", "RData", "VEER1"),
        ]
    },
    "cohorts/cervical.rda": "as.matrix(cervical)",
    "cohorts/expos.rda": "t(data.expos)",
    "cohorts/vdxs.rda": "t(data.vdxs)",
    "cohorts/pam50.robust.rda": "pam50.robust$centroids",
    "studies/nkis.rda": "t(data.nkis)",
    "studies/khan2001.rda": "t(khan2001$x)",
}


@pytest.mark.parametrize("file", PUBLIC)
def test_public_files_open_with_rs_values(run, public_data, file):
    adata = ec.read(public_data / file)
    run(f"load('{public_data / file}'); x <- {PUBLIC[file]}")
    np.testing.assert_array_equal(adata.X.ravel(), np.asarray(run("as.double(x)")))
    assert (list(adata.var_names), list(adata.obs_names)) == (list(run("rownames(x)")), list(run("colnames(x)")))
    if (cohort := Path(file).stem) in ("expos", "vdxs", "nkis"):
        ages = run(f"as.double(demo.{cohort}[colnames(x), 'age'])")
        np.testing.assert_array_equal(adata.obs["age"].astype(float), np.asarray(ages))
        assert adata.var["probe"].tolist() == list(adata.var_names)


@pytest.mark.parametrize("file", ["nki.RData", "sig.gene70.rda"])
def test_tables_without_expression_are_refused(public_data, file):
    with pytest.raises(ValueError, match=r"obs=|no expression values"):
        ec.read(public_data / "studies" / file)


NOTED = """local({
  eset <- Biobase::ExpressionSet(m, Biobase::AnnotatedDataFrame(structure(sheet, doubtful = "bob")))
  eset$site <- factor(c("north", "Zermatt", "north", "south")); attr(eset$site, "label") <- "Site"
  eset$dose <- structure(1:4, imputed = c(bob = 2L))
  Biobase::experimentData(eset) <- Biobase::MIAME(
    title = "A study", samples = list(ann = "fine", bob = "relapsed"),
    other = list(times = c(1, 987.625, 3, 4), remark = "bob.CEL was scanned twice", lab = list(bob = 1), kit = "v2")
  )
  Biobase::protocolData(eset)$scanned <- c("Monday", "Whitsun", "Monday", "Friday")
  eset
})"""


@pytest.mark.parametrize("code", [NOTED, f"methods::as({NOTED}, 'SummarizedExperiment')"], ids=["eset", "summarized"])
@pytest.mark.parametrize("kind", ["rds", "h5ad"])
def test_a_removed_sample_leaves_no_trace_in_rs_slots(saved, tmp_path, code, kind):
    traces = [b"bob", b"relapsed", b"Zermatt", b"Whitsun"]
    times = [b"987.625", np.float64(987.625).tobytes(), np.array(987.625, ">f8").tobytes()]

    def written(adata):
        ec.write(adata, path := tmp_path / f"out.{kind}")
        return gzip.decompress(path.read_bytes()) if kind == "rds" else path.read_bytes()

    adata = ec.read(saved(code))
    whole = written(adata[::-1])
    assert all(trace in whole for trace in traces)
    assert any(time in whole for time in times)
    rest = written(adata[adata.obs_names != "bob"].copy())
    assert [trace for trace in traces + times if trace in rest] == []
    # Inside a SummarizedExperiment the MIAME is one object, and goes as a whole.
    assert code != NOTED or (b"A study" in rest and b"v2" in rest)


def test_the_converter_keeps_na_out_of_integers_and_logicals(run):
    with ec.r.converter.context():
        frame = run("data.frame(age = c(50L, NA, 60L), ill = c(TRUE, NA, FALSE), n = 1:3, ok = TRUE, arm = arm[1:3])")
        vector, flags, matrix = run("c(50L, NA, 60L)"), run("c(NA, TRUE)"), run("matrix(c(1L, NA, 3L, 4L), 2)")
        nested, dge = run("list(a = c(NA, 1L))"), run("edgeR::DGEList(m)")
    assert (frame["age"].mean(), frame["ill"].isna().tolist()) == (55, [False, True, False])
    assert [frame[name].dtype.name for name in ("n", "ok", "arm")] == ["int32", "bool", "category"]
    np.testing.assert_array_equal(vector, [50, np.nan, 60])
    np.testing.assert_array_equal(flags, [np.nan, 1])
    np.testing.assert_array_equal(matrix, [[1, 3], [np.nan, 4]])
    np.testing.assert_array_equal(nested[0], [np.nan, 1])
    np.testing.assert_array_equal(dge.X, X)


def test_the_private_names_of_rpy2_that_we_use_are_still_there(live_r):
    from rpy2.rinterface_lib import conversion

    moved = "rpy2 has moved a private name that exprclass/r/_memory.py uses"
    assert hasattr(conversion, "_cdata_to_rinterface"), moved
    assert hasattr(live_r.r("1").__sexp__, "_cdata"), moved
