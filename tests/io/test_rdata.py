import gzip
import struct

import numpy as np
import pytest

import exprclass as ec

SAVED = {
    "gzip.rds": "saveRDS(x, f)",
    "xz.RDS": "saveRDS(x, f, compress = 'xz')",
    "plain.rds": "saveRDS(x, f, compress = FALSE, version = 2)",
    "ascii.rds": "saveRDS(x, f, ascii = TRUE)",
    "hexadecimal.rds": "saveRDS(x, f, ascii = NA)",
    "native.rds": "writeBin(serialize(x, NULL, xdr = FALSE), f)",
    "bzip2.rda": "save(x, file = f, compress = 'bzip2')",
    "ascii.RData": "save(x, file = f, ascii = TRUE)",
    "workspace_misnamed.rds": "save(x, file = f)",
    "single_misnamed.rda": "saveRDS(x, f)",
    "getGEO.rds": "saveRDS(list(GSE1_series_matrix.txt.gz = x), f)",
    "long_formula.RData": """
        model <- lm(reformulate(paste0("V", 2:151), "V1"), as.data.frame(matrix(sin((1:30200)^2), 200)))
        predict <- compiler::cmpfun(eval(str2lang(paste("function(a)", paste(rep("a", 70), collapse = " + ")))))
        save(model, predict, x, file = f)
    """,
    "past_limits.RData": """
        long <- 1:1e8; text <- as.character(long); deep <- 1; for (i in 1:500) deep <- list(deep)
        save(long, text, deep, x, file = f)
    """,
    "cluttered.RData": """
        clutter <- list2env(setNames(as.list(1:3000), paste0("n", 1:3000)))
        clutter$loop <- clutter; clutter$bytes <- as.raw(1:9); clutter$fit <- glm(am ~ wt, binomial, mtcars)
        clutter$functions <- list(lm, sum, `if`, compiler::cmpfun(function(a, ...) for (i in a) i), exprs)
        clutter$places <- list(baseenv(), .BaseNamespaceEnv, as.environment("package:stats"), new("externalptr"))
        clutter$class <- getClass("ExpressionSet"); clutter$sorted <- sort(c(2, 1)); clutter$x <- x
        suppressWarnings(save(list = sort(ls(clutter)), envir = clutter, file = f))
    """,
}
OTHERS = {
    "two.rda": "y <- x[1:2, ]; save(x, y, file = f)",
    "none.rda": "m <- letters; fit <- lm(mpg ~ wt, mtcars); save(m, fit, file = f)",
    "deep.rds": "deep <- 1; for (i in 1:200) deep <- list(deep); notes(x) <- list(deep); saveRDS(x, f)",
    "deep.rda": "deep <- 1; for (i in 1:200) deep <- list(deep); y <- x; notes(x) <- list(deep); save(x, y, file = f)",
    "texts.rds": r"""
        x$id <- as.character(c(1234567890123456, 1e15)); price <- c("\x80 5 \x96 \xe9", "a\\?b")
        Encoding(price) <- "latin1"; x$price <- price; saveRDS(x, f, ascii = TRUE)
    """,
    "sequence.rds": "saveRDS(1:1e15, f)",
    "rows.rds": "attr(x@phenoData@data, 'row.names') <- c(NA, -2000000000L); saveRDS(x, f)",
}


@pytest.fixture(scope="module")
def saved(rscript, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    code = """
    x <- ExpressionSet(matrix(c(1.5, NA, 3, 4, 5, 6), 3, dimnames = list(c("a", "b", "c"), c("s", "t"))))
    x$note <- c("na\\u00efve ?\\n", NA); x$id <- as.character(c(1e5, 0.1 + 0.2)); x$byte <- as.raw(c(1, 255))
    """
    for name, save in (SAVED | OTHERS).items():
        code += f"f <- file.path(commandArgs(TRUE), '{name}'); local({{ {save} }})\n"
    rscript(code, folder, packages=["Biobase"])
    return folder


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_reads_the_same(saved, name):
    adata = ec.read(saved / name)
    np.testing.assert_array_equal(adata.X, [[1.5, np.nan, 3], [4, 5, 6]])
    assert (list(adata.obs_names), list(adata.var_names)) == (["s", "t"], ["a", "b", "c"])
    assert adata.obs.fillna("missing").to_dict("list") == {
        "note": ["naïve ?\n", "missing"],
        "id": ["1e+05", "0.3"],
        "byte": [1, 255],
    }


def test_text_is_what_r_shows(saved):
    obs = ec.read(saved / "texts.rds").obs
    assert obs["id"].tolist() == ["1234567890123456", "1e+15"]
    assert obs["price"].tolist() == ["\N{EURO SIGN} 5 \N{EN DASH} é", "a\\?b"]


def test_an_object_past_a_limit_spoils_only_itself(saved):
    assert ec.read(saved / "deep.rda", name="y").shape == (2, 3)
    with pytest.raises(ValueError, match="sequence of 100,000,000 numbers"):
        ec.read(saved / "past_limits.RData", name="long")


def test_one_of_several_is_chosen_by_name(saved):
    assert ec.read(saved / "two.rda", name="y").shape == (2, 2)
    with pytest.raises(ValueError, match=r"several data sets. Choose with name=, among \['x', 'y'\]"):
        ec.read(saved / "two.rda")
    with pytest.raises(ValueError, match="no data set named 'z'"):
        ec.read(saved / "two.rda", name="z")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("none.rda", r"no expression values, only 'm \(character\)', 'fit \(lm\)'"),
        ("deep.rds", "nested more than"),
        ("deep.rda", "'x' is refused. Lists are nested more than 100"),
        ("sequence.rds", "declares a sequence of 1,000,000,000,000,000 numbers"),
        ("rows.rds", "declares 2,000,000,000 rows"),
    ],
)
def test_unusable_contents_are_refused_with_the_cause(saved, name, message):
    with pytest.raises(ValueError, match=message):
        ec.read(saved / name)


def stream(*numbers):
    return b"X\n" + struct.pack(f">{len(numbers) + 3}i", 2, 0x40202, 0x20300, *numbers)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not written by R"),
        (b"gene,s1\na,1\n", "not written by R"),
        (b"\x28\xb5\x2f\xfd", "zstd"),
        (stream(14, -1, 2**16, 0), "declares a vector of 281,474,976,710,656"),
        (stream(19, -5), "declares a vector of -5"),
        (stream(14, 10**7), "declares more than it holds"),
        (stream(16, 10**7), "declares more than it holds"),
        (stream(*[19, 1] * 10**5), "nested more than"),
        (stream(*[2] * 10**5), "nested more than"),
        (stream(99), "damaged"),
    ],
    ids=range(10),
)
def test_absurd_files_are_refused_before_anything_is_built(tmp_path, content, message):
    (tmp_path / "x.rds").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        ec.read(tmp_path / "x.rds")


def test_a_file_cut_anywhere_is_called_truncated(tmp_path):
    ec.write(ec.datasets.simulate(6, 50), path := tmp_path / "x.rds")
    packed = path.read_bytes()
    for whole in (packed, gzip.decompress(packed)):
        for length in [*range(20, len(whole), 211), len(whole) - 1]:
            path.write_bytes(whole[:length])
            with pytest.raises(ValueError, match="truncated"):
                ec.read(path)


def test_a_shape_that_contradicts_the_values_is_refused(tmp_path):
    ec.write(ec.datasets.simulate(6, 50), path := tmp_path / "x.rds")
    path.write_bytes(gzip.decompress(path.read_bytes()).replace(struct.pack(">2i", 50, 6), struct.pack(">2i", 50, 7)))
    with pytest.raises(ValueError, match="does not hold"):
        ec.read(path)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    adata = ec.datasets.simulate(6, 50)
    ec.write(adata, path := tmp_path / "x.rds")
    before = path.read_bytes()
    adata.uns["note"] = "\0"
    with pytest.raises(ValueError, match="NUL"):
        ec.write(adata, path)
    assert path.read_bytes() == before


def test_golubs_unhashed_integers_are_those_of_his_table(public_data):
    adata = ec.read(public_data / "formats" / "Golub_Train.rda")
    rows = (public_data / "studies" / "data_set_ALL_AML_train.tsv").read_text().splitlines()
    header, first = rows[0].split("\t"), rows[1].split("\t")
    assert adata.X.dtype == np.int32
    assert adata.to_df()[first[1]].to_dict() == {name: int(first[header.index(name)]) for name in adata.obs_names}
