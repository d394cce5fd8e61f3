"""Time and peak memory of every public call at three sizes: `python -m tests.benchmarks.calls [--size N] [WORD ...]`.

Each call runs once on a fresh copy of the object, after a warm-up on a small one, with its defaults unless shown.
Memory is what the call adds to the peak of the process.
"""

import argparse
import contextlib
import io
import logging
import tempfile
import time
import warnings

import matplotlib.pyplot
import numpy as np

import exprclass as ec

from . import files
from .memory import Peak

SIZES = {
    "72 x 6,395": {"n_samples": 72, "n_genes": 6395},
    "720 x 6,395": {"n_samples": 720, "n_genes": 6395},
    "2,000 x 20,000, 5 classes, 2% missing": {"n_samples": 2000, "n_genes": 20_000, "n_classes": 5, "missing": 0.02},
}
PAIR = "groups=['A', 'B']"
VOTE = "tl.vote(adata, 'group', n_perms=0)"
MODEL = f"{VOTE}; model = get.model(adata, 'vote')"
RIDGE = "tl.classify(adata, 'group', n_perms=0)"
QUICK_RIDGE = "tl.classify(adata, 'group', cv=3, n_perms=0)"
TWO_MODELS = f"{QUICK_RIDGE}; tl.vote(adata, 'group', cv=3, n_perms=0)"
COMPARE = "tl.compare(adata, ['classify', 'vote'])"
RISK_SCORE = "tl.risk_score(adata, n_perms=0)"
CLASSES = "tl.validate_classes(adata, 'group')"
RISK = "tl.clinical_risk(adata, 'nih', unit='mm')"
WRITTEN = ("h5ad", "rds", "gct", "csv", "tsv.gz")
COUNTS = "adata.X = np.floor(2 ** np.nan_to_num(adata.X))"

# Each is the timed statement, or (what must come before it, the timed statement).
CALLS = [
    ("adata.X = 2**adata.X", "pp.recipe(adata, 'golub1999')"),
    "pp.clip(adata, 5, 12)",
    "pp.filter_variation(adata, min_fold=None, min_delta=2)",
    (COUNTS, "pp.filter_low_counts(adata)"),
    (COUNTS, "pp.normalize_depth(adata)"),
    ("adata.X = 2**adata.X", "pp.log(adata)"),
    (COUNTS, "pp.normalize_size_factors(adata)"),
    (VOTE, "pp.rename(adata, obs_names=list('s' + adata.obs_names))"),
    "pp.standardize(adata)",
    "pp.combat(adata, 'batch')",
    "pp.center_batches(adata, 'batch')",
    "pp.normalize_quantiles(adata)",
    "pp.rescale_chips(adata)",
    "pp.impute(adata)",
    "pp.collapse_probes(adata, 'symbol')",
    "pp.outcome_at(adata)",
    "tl.s2n(adata, 'group')",
    "tl.s2n(adata, 'group', n_perms=1000)",
    "tl.neighborhood(adata, 'group')",
    "tl.markers(adata, 'group', covariates=['batch', 'diameter_mm'])",
    "tl.markers(adata, time='time', event='event')",
    "tl.qc(adata)",
    (COUNTS, "tl.qc(adata, key_added='counts')"),
    RIDGE,
    "tl.classify(adata, 'group')",
    (COUNTS, "tl.classify(adata, 'group', key_added='counts')"),
    "tl.classify(adata, 'group', 'centroids', n_perms=0)",
    (TWO_MODELS, COMPARE),
    RISK_SCORE,
    "tl.discover(adata)",
    VOTE,
    "tl.vote(adata, 'group')",
    "tl.vote(adata, 'group', 'auto')",
    "tl.classify(adata, 'group', 'knn', n_perms=0)",
    "tl.classify(adata, 'group', 'svm', n_perms=0)",
    (MODEL, "tl.predict(adata, model)"),
    (f"{MODEL}; adata = adata[:1].copy()", "tl.predict(adata, model, key_added='one_sample')"),
    "tl.sweep(adata, 'group')",
    "tl.rfe(adata, 'group', cv=None)",
    f"tl.signature(adata, 'group', good='A', {PAIR}, n_perms=0)",
    f"tl.stability(adata, 'group', {PAIR})",
    "tl.som(adata, (2, 2))",
    "tl.som(adata, (3, 3), axis='var')",
    "tl.kmeans(adata, 4)",
    "tl.hclust(adata, 4)",
    "tl.consensus(adata)",
    CLASSES,
    "tl.batch_effect(adata, 'batch', 'group')",
    "tl.survival(adata, 'group')",
    "tl.odds_ratio(adata, 'group', 'event')",
    RISK,
    (
        f"{RISK}; adata.obs['genomic'] = adata.obs['risk_nih'].values[::-1]",
        "tl.compare_risk(adata, 'risk_nih', 'genomic')",
    ),
    *((VOTE, f"get.{name}(adata, 'vote')") for name in ("result", "model", "markers", "performance", "confusion")),
    (VOTE, "get.formula(adata, 'vote')"),
    (f"{TWO_MODELS}; {COMPARE}; tl.qc(adata)", "report(adata, 'a.html')"),
    (VOTE, "get.history(adata)"),
    "get.to_xarray(adata)",
    ("dataset = get.to_xarray(adata)", "io.from_xarray(dataset)"),
    *(f"io.write(adata, 'a.{kind}')" for kind in WRITTEN),
    "io.write(adata, 'a.cls', groupby='group')",
    (MODEL, "io.write(model, 'model.h5ad')"),
    *((f"io.write(adata, 'a.{kind}')", f"io.read('a.{kind}')") for kind in WRITTEN),
    ("io.write(adata, 'a.cls', groupby='group')", "io.read('a.cls')"),
    (f"{MODEL}; io.write(model, 'model.h5ad')", "io.read('model.h5ad')"),
    ("io.write(adata, 'a.tsv'); adata.obs.to_csv('sheet.csv')", "io.read('a.tsv', obs='sheet.csv')"),
    ("files.gctx(adata, 'a.gctx')", "io.read('a.gctx')"),
    ("files.res(adata, 'a.res')", "io.read('a.res')"),
    ("files.series_matrix(adata, 'series_matrix.txt.gz')", "io.read('series_matrix.txt.gz')"),
    ("files.workbook(adata, 'a.xlsx')", "io.read('a.xlsx')"),
    *((f"{tool}_files = files.counts(adata, '{tool}')", f"io.read({tool}_files)") for tool in ("htseq", "star")),
    *(
        (f"{tool}_files = files.quantifications(adata, '{tool}')", f"io.read({tool}_files)")
        for tool in ("salmon", "kallisto", "rsem")
    ),
    ("files.soft(adata, 'family.soft.gz')", "io.read('family.soft.gz')"),
    "r.to_eset(adata)",
    ("eset = r.to_eset(adata)", "r.from_eset(eset)"),
    ("eset = r.to_eset(adata)", "r.to_anndata(eset)"),
    "r.to_summarized_experiment(adata)",
    ("se = r.to_summarized_experiment(adata)", "r.from_summarized_experiment(se)"),
    *(f"models.{name}().fit(x, y).predict(x)" for name in ("WeightedVoting", "KNN", "LinearSVM")),
    *(f"models.{name}().fit(x, y).predict(x)" for name in ("Ridge", "NearestCentroids")),
    "models.RidgeCox().fit(x, adata.obs[['time', 'event']]).predict(x)",
    "models.check_model(models.Ridge())",
    *(f"models.{name}().fit_transform(2**x)" for name in ("SizeFactorNormalizer", "RankNormalizer")),
    "models.CtValues().fit_transform(35 - x)",
    ("x = np.nan_to_num(x, nan=8)", "models.ReferenceGeneNormalizer().fit_transform(x)"),
    "models.RestoreCounts().fit_transform(x)",
    ("table = adata.to_df()", "models.GeneSubset(list(table)[:50]).fit_transform(table)"),
    "models.CorrelationTemplate().fit(x, y == 'A').predict(x)",
    "models.SelfOrganizingMap().fit(x).predict(x)",
    "models.S2NSelector().fit_transform(x, y)",
    *(f"models.{name}('batch').fit_transform(x, obs=adata.obs)" for name in ("ComBat", "BatchCenter")),
    *(
        f"models.{step}.fit_transform(x)"
        for step in ("Clip(5, 12)", "VariationFilter(None, 2)", "LowCountFilter(5)", "Log(offset=9)", "Standardize()")
    ),
    *(f"models.{name}().fit_transform(abs(x))" for name in ("DepthNormalizer", "QuantileNormalizer", "ChipRescaler")),
    "models.Imputer('svd').fit_transform(x)",
    "models.Recipe.named('golub1999').fit_transform(2**x)",
    (f"{MODEL}; table = adata.to_df()", "models.Predictor.predict(model, table)"),
    *((VOTE, f"pl.{name}(adata, 'vote')") for name in ("vote", "markers", "confusion", "call_rate")),
    *((QUICK_RIDGE, f"pl.{name}(adata)") for name in ("roc", "calibration")),
    (f"{TWO_MODELS}; {COMPARE}", "pl.compare(adata)"),
    (f"tl.markers(adata, 'group', {PAIR})", "pl.volcano(adata)"),
    ("tl.qc(adata)", "pl.qc(adata)"),
    ("tl.discover(adata, n_rotations=100)", "pl.discover(adata)"),
    (VOTE, "pl.sample_votes(adata, sample=adata.obs_names[0])"),
    ("tl.neighborhood(adata, 'group', n_perms=20)", "pl.neighborhood(adata)"),
    ("tl.sweep(adata, 'group', cv=2)", "pl.sweep(adata)"),
    ("tl.som(adata, (2, 2), n_init=1)", "pl.som(adata, color='group')"),
    ("tl.som(adata, (3, 3), n_init=1, axis='var')", "pl.som_profiles(adata)"),
    ("tl.hclust(adata)", "pl.hclust(adata)"),
    *(("tl.consensus(adata, n_resamples=10)", f"pl.{name}(adata)") for name in ("consensus", "consensus_cdf")),
    *(
        (f"tl.validate_classes(adata, 'group', {PAIR}, n_perms=5, n_rotations=50)", f"pl.{name}(adata)")
        for name in ("class_gap", "pair_strengths", "random_classes")
    ),
    (f"tl.signature(adata, 'group', good='A', {PAIR}, cutoff=0.4, n_perms=0)", "pl.signature(adata)"),
    (f"tl.stability(adata, 'group', {PAIR}, n_resamples=20)", "pl.stability(adata)"),
    *(("tl.survival(adata, 'group')", f"pl.{name}(adata)") for name in ("survival", "forest")),
    ("tl.batch_effect(adata, 'batch', 'group', n_perms=20)", "pl.batch_effect(adata)"),
    "datasets.simulate(*adata.shape)",
    *(f"datasets.{name}()" for name in ("golub_initial", "golub", "vantveer", "vandevijver", "gene70", "ramaswamy")),
    "datasets.khan()",
    "datasets.colorectal()",
]


def cohort(**size):
    adata, rng = ec.datasets.simulate(n_batches=3, **size), np.random.default_rng(0)
    adata.obs["diameter_mm"] = rng.integers(2, 30, adata.n_obs)
    adata.obs["positive_nodes"] = rng.poisson(0.5, adata.n_obs)
    adata.var["symbol"] = [f"S{number}" for number in rng.integers(adata.n_vars // 2, size=adata.n_vars)]
    return adata


def measure(adata, before, statement):
    adata = adata.copy()
    names = {name: getattr(ec, name) for name in ec.__all__} | {"np": np, "files": files, "adata": adata}
    names |= {"x": adata.X, "y": adata.obs["group"].to_numpy()}
    exec(before, names)
    with Peak() as peak:
        start = time.perf_counter()
        made = eval(statement, names)
        if statement.startswith("pl."):
            made.figure.savefig(io.BytesIO(), format="png")
        seconds = time.perf_counter() - start
    matplotlib.pyplot.close("all")
    return f"{seconds:.2g} s" if seconds < 10 else f"{seconds:.0f} s", f"{peak.growth / 1e6:,.0f} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the calls that hold one of these")
    parser.add_argument("--size", type=int, choices=range(len(SIZES)), action="append", help="only these sizes")
    arguments = parser.parse_args()
    matplotlib.use("Agg")
    logging.getLogger("exprclass").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    sizes = [name for number, name in enumerate(SIZES) if number in (arguments.size or range(len(SIZES)))]
    small, cohorts = cohort(n_samples=40, n_genes=1200, missing=0.01), [cohort(**SIZES[name]) for name in sizes]
    print(f"| Call | {' | '.join(sizes)} |\n|---|{'--:|' * len(sizes)}")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for before, statement in (("", call) if isinstance(call, str) else call for call in CALLS):
            if not arguments.words or any(word in statement for word in arguments.words):
                measure(small, before, statement)
                cells = (", ".join(measure(adata, before, statement)) for adata in cohorts)
                print(f"| `{statement}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
