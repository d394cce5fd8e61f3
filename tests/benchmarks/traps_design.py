"""Studies with confounded batches, repeated patients, picked genes, or classes that are clusters."""

from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import stats

import exprclass as ec

N_MARKERS = 20


def annotated(values, in_b, **columns):
    obs = pd.DataFrame({"group": pd.Categorical(np.where(in_b, "b", "a")), **columns}).rename(index="s{}".format)
    return AnnData(values, obs, pd.DataFrame(index=[f"g{number}" for number in range(values.shape[1])]))


def plain(seed, signal=False, *, n_samples=40, n_genes=300, effect=1.5):
    """Log values, and the generator that made them. The markers rise and fall in turn."""
    rng, in_b = np.random.default_rng(seed), np.arange(n_samples) >= n_samples // 2
    values = rng.uniform(6, 11, n_genes) + rng.normal(size=(n_samples, n_genes))
    values[in_b, :N_MARKERS] += signal * effect * np.tile([1, -1], N_MARKERS // 2)
    return annotated(values, in_b), rng


def confounded(seed, signal=False, *, share=0.8, column="batch", **options):
    """This share of each class lies in a batch of its own, and the batches differ in every gene."""
    adata, rng = plain(seed, signal, **options)
    half = adata.n_obs // 2
    own = np.arange(half) < round(share * half)
    batch = np.r_[~own, own].astype(int)
    adata.X += rng.normal(size=(2, adata.n_vars))[batch]
    adata.obs[column] = pd.Categorical.from_codes(batch, ["first", "second"])
    return adata


def corrected(correct, seed, signal=False, **options):
    adata = confounded(seed, signal, **options)
    correct(adata, "batch")
    return adata


def corrected_elsewhere(seed, signal=False, **options):
    """ComBat with the classes as a covariate, of which this object has no record."""
    adata = confounded(seed, signal, **options)
    adata.X = ec.pp.combat(adata, "batch", covariates="group", copy=True).X
    return adata


def repeated(seed, signal=False, *, times=(2, 1, 1, 1), noise=0.3, column=None, n_samples=32, **options):
    """The patients have so many samples, in turn."""
    patients, rng = plain(seed, signal, n_samples=n_samples, **options)
    patient = np.repeat(np.arange(n_samples), np.resize(times, n_samples))
    values = patients.X[patient] + noise * rng.normal(size=(len(patient), patients.n_vars))
    return annotated(values, patient >= n_samples // 2, **({column: patient} if column else {}))


def picked(seed, signal=False, *, n_best=270, n_others=0, test=stats.ttest_ind):
    """The best of 5,000 genes by a test on all samples, and some that were not ranked."""
    adata, _ = plain(seed, signal, n_genes=5000)
    p_value = test(*np.split(adata.X, 2)).pvalue
    return adata[:, np.union1d(np.argsort(p_value)[:n_best], 4999 - np.arange(n_others))].copy()


def with_outcome(seed, signal=False, *, name="relapse"):
    """One column is the class, or for "OS" the time from which the classes were cut."""
    adata, rng = plain(seed, signal)
    in_b = (adata.obs["group"] == "b").to_numpy()
    adata.X[:, -1] = 60 * in_b + rng.uniform(0, 30, len(in_b)) if name == "OS" else in_b
    adata.var_names = [*adata.var_names[:-1], name]
    return adata


def clustered(seed, signal=False):
    adata, _ = plain(seed, signal, effect=2)
    ec.tl.kmeans(adata, 2, rng=seed)
    del adata.obs["group"]
    adata.obs["group"] = adata.obs["kmeans"].map({"0": "a", "1": "b"})
    return adata


def verdict(adata, tool="vote", **options):
    getattr(ec.tl, tool)(adata, "group", rng=0, n_jobs=1, **options)
    return float(ec.get.result(adata, tool)["p_value"].min())


def lowest_fdr(adata, tool="markers", **options):
    getattr(ec.tl, tool)(adata, None if "time" in options else "group", n_jobs=1, **options)
    return float(ec.get.result(adata, tool)["fdr"].min())


vote = partial(verdict, n_genes=20)
classify = partial(verdict, tool="classify")
s2n = partial(lowest_fdr, tool="s2n", n_perms=200, rng=0)
TOOLS = {"`tl.vote`": vote, "`tl.classify`": classify, "`tl.s2n`": s2n, "`tl.markers`": lowest_fdr}


def rows(description, make, tools=tuple(TOOLS)):
    def study(tool, seed, signal):
        return TOOLS[tool](make(seed, signal))

    return [(f"{description}: {tool}", partial(study, tool)) for tool in tools]


def advised(description, make, follow, tool=vote):
    """The p-value is withheld, with or without a signal. So the signal is looked for by following the advice."""
    return description, lambda seed, signal: follow(seed) if signal else tool(make(seed, False))


def all_genes(seed):
    return vote(plain(seed, True, n_genes=5000)[0])


def validated(seed):
    adata = clustered(seed, True)
    ec.tl.validate_classes(adata, "group", rng=0, n_jobs=1)
    return float(ec.get.result(adata, "validate_classes")["p_value"])


def prognostic(seed, signal):
    adata = ec.datasets.simulate(100, 300, effect=2 * signal, hazard_ratio=6, rng=seed)
    return lowest_fdr(adata, time="time", event="event")


def three_against_three(counts, seed, signal):
    return lowest_fdr(ec.datasets.simulate(6, 1000, effect=4 * signal, counts=counts, rng=seed))


def correlated(seed, signal):
    adata, rng = plain(seed, signal, n_genes=1000)
    adata.X += rng.normal(size=(adata.n_obs, 3)) @ rng.normal(0, 0.5, (3, adata.n_vars))
    return adata


PREDICTORS = ["`tl.vote`", "`tl.classify`"]
TRAPS = [
    *rows("A batch column that follows the classes 80 to 20", partial(confounded, effect=2)),
    *rows("A sequencing run that follows them 65 to 35", partial(confounded, share=0.65, column="Seq run")),
    *rows("The batches were removed by `pp.combat`", partial(corrected, ec.pp.combat)),
    *rows("The batches were removed by `pp.center_batches`", partial(corrected, ec.pp.center_batches), PREDICTORS),
    advised(
        "ComBat with the classes as a covariate, off the record: `tl.vote`",
        corrected_elsewhere,
        lambda seed: vote(confounded(seed, True), recipe=[ec.models.ComBat("batch")], cv=5),
    ),
    *rows("A quarter of the patients appear twice, unnamed", repeated),
    *rows("Two unlike samples a patient, named in a column", partial(repeated, times=2, noise=1.5, column="donor_id")),
    *rows("Two biopsies a patient, unnamed", partial(repeated, times=2, noise=1), ["`tl.vote`", "`tl.markers`"]),
    *rows("Four samples a patient, unnamed", partial(repeated, times=4, n_samples=20), ["`tl.vote`", "`tl.markers`"]),
    advised("The best 270 of 5,000 genes by a t-test: `tl.vote`", picked, all_genes),
    advised(
        "The best 1,000 by Wilcoxon's test: `tl.vote`", partial(picked, n_best=1000, test=stats.mannwhitneyu), all_genes
    ),
    advised("The best 16 genes and 5 others: `tl.vote`", partial(picked, n_best=16, n_others=5), all_genes),
    advised("The best 50 genes and 100 others: `tl.vote`", partial(picked, n_best=50, n_others=100), all_genes),
    advised(
        "The best 270 of 5,000 genes by a t-test: `tl.markers`",
        picked,
        lambda seed: lowest_fdr(plain(seed, True, n_genes=5000)[0]),
        lowest_fdr,
    ),
    advised("The classes are clusters of the same values: `tl.vote`", clustered, validated),
    advised("The classes are clusters of the same values: `tl.s2n`", clustered, validated, s2n),
    *rows("The class stands among the genes, as 0 and 1", partial(with_outcome, name="column_301"), PREDICTORS),
    *rows("Survival time stands among the genes", partial(with_outcome, name="OS"), PREDICTORS),
    *rows("Correlated genes", correlated, ["`tl.s2n`", "`tl.markers`"]),
    ("3 against 3, logs: `tl.markers`", partial(three_against_three, False)),
    ("3 against 3, counts: `tl.markers`", partial(three_against_three, True)),
    ("Survival: `tl.markers`", prognostic),
]
