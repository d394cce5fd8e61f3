import numpy as np
import pandas as pd
import pytest

import exprclass as ec
from exprclass._core.normalize.scale import judge
from tests.benchmarks.traps_scale import FORMS, estimated, reads

COUNTS = reads(0, n_genes=1000).X
CPM = COUNTS / COUNTS.sum(axis=1, keepdims=True) * 1e6
LOGS = ec.datasets.simulate().X


@pytest.mark.parametrize("name", FORMS)
def test_counts_are_known_in_any_form(name):
    assert judge(FORMS[name](COUNTS)).kind == ("log_counts" if "log" in name else "counts")


@pytest.mark.parametrize(("base", "offset"), [(2, 1), (np.e, 1), (10, 1), (2, 0.5)])
def test_the_log_of_counts_is_found_from_four_decimals_in_single_precision(base, offset):
    scale = judge((np.log(COUNTS + offset) / np.log(base)).round(4).astype(np.float32))
    assert (scale.kind, scale.log_base, scale.offset) == ("log_counts", base, offset)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (CPM, "linear"),
        (estimated(CPM / 30, 1), "linear"),
        (CPM / 1e6, "linear"),
        (ec.models.SizeFactorNormalizer().fit_transform(COUNTS), "linear"),
        (ec.datasets.golub_initial().X, "linear"),
        ((2**LOGS).round(1), "linear"),
        (np.log2(ec.datasets.golub_initial().X), "logs"),
        (np.log2(CPM + 1), "logs"),
        (np.log2(CPM + 0.1), "logs"),
        (LOGS.round(1), "logs"),
        (np.log2((2**LOGS / 10).round(1)), "logs"),
        (LOGS[:1], "logs"),
        (np.c_[LOGS, np.full(LOGS.shape, 5.0)], "logs"),
        (ec.datasets.simulate(missing=0.3).X, "logs"),
        (LOGS - LOGS.mean(axis=0), "centered"),
        (ec.models.Standardize().fit_transform(COUNTS), "centered"),
    ],
)
def test_other_values_are_not_taken_for_counts(values, kind):
    assert judge(values).kind == kind


@pytest.mark.parametrize(
    ("path", "counts", "others"),
    [
        ("salmon/{}/quant.sf", "NumReads", ["TPM"]),
        ("kallisto/{}/abundance.tsv", "est_counts", ["tpm"]),
        ("rsem/{}.genes.results", "expected_count", ["TPM", "FPKM"]),
    ],
)
def test_each_quantifiers_counts_are_told_from_its_abundances(public_data, path, counts, others):
    tables = [pd.read_table(public_data / "formats/quant" / path.format(run)) for run in ("ERR188021", "ERR188088")]
    for column in (counts, *others):
        values = np.array([table[column] for table in tables])
        expected = ("counts", "log_counts") if column == counts else ("linear", "logs")
        assert (judge(values).kind, judge(np.log2(values + 1).round(4)).kind) == expected


def test_one_sample_and_missing_values_do_not_hide_counts():
    assert judge(COUNTS[:1]).kind == "counts"
    assert judge(ec.datasets.simulate(counts=True, missing=0.2).X).kind == "counts"


def test_the_studies_are_judged_as_their_authors_describe_them(studies):
    kinds = {name: judge(getattr(studies, name)().X).kind for name in ("golub", "ramaswamy", "khan", "vantveer")}
    assert kinds == {"golub": "linear", "ramaswamy": "linear", "khan": "logs", "vantveer": "centered"}
