import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline

import exprclass as ec
from exprclass.models import CtValues, RankNormalizer, ReferenceGeneNormalizer, SizeFactorNormalizer, WeightedVoting
from tests.benchmarks.traps_scale import reads


def test_size_factors_are_deseq2s_on_training_and_new_samples(rscript, tmp_path):
    counts = reads(0, taken=0.3).X
    np.savetxt(tmp_path / "counts.txt", counts.T)
    printed = rscript(
        """m <- as.matrix(read.table(commandArgs(TRUE)[1])); train <- m[, 1:20]
        means <- exp(rowMeans(log(train)))
        new <- estimateSizeFactorsForMatrix(m[, 21:30], geoMeans = means)
        cat(format(c(estimateSizeFactorsForMatrix(train), new), digits = 15))""",
        tmp_path / "counts.txt",
        packages=["DESeq2"],
    )
    expected = np.array(printed.split(), dtype=float)
    factors = SizeFactorNormalizer().fit(counts[:20]).size_factors(counts)
    np.testing.assert_allclose(factors[:20], expected[:20], rtol=1e-10)
    # DESeq2 rescales the factors of new samples to a geometric mean of 1, which one sample could not be.
    np.testing.assert_allclose(factors[20:] / stats.gmean(factors[20:]), expected[20:], rtol=1e-10)


def test_a_size_factor_needs_neither_other_samples_nor_all_genes():
    counts = reads(1, n_genes=2000).X
    step = SizeFactorNormalizer().fit(sparse.csr_array(counts[:20]))
    np.testing.assert_allclose(step.transform(counts[25:26]), step.transform(counts)[25:26])
    partial = np.where(np.arange(2000) % 3, np.nan, counts)
    np.testing.assert_allclose(step.size_factors(partial), step.size_factors(counts), rtol=0.07)


def test_size_factors_follow_the_depth_where_every_gene_has_a_zero():
    counts = reads(2, depth=1, lowest=4).X
    depths = np.linspace(1, 4, len(counts))
    deeper = counts * depths[:, None]
    deeper[np.arange(400) % 30, np.arange(400)] = 0
    ratios = SizeFactorNormalizer().fit(deeper).size_factors(deeper) / depths
    ratios /= SizeFactorNormalizer().fit(counts).size_factors(counts)
    np.testing.assert_allclose(ratios, ratios.mean(), rtol=0.03)


@pytest.mark.parametrize(("value", "message"), [(0, "without any reads.*'s3'"), (-1, "negative value at sample 's3'")])
def test_a_sample_that_has_no_size_factor_is_named(value, message):
    adata = reads(0)
    adata.X[3] = value
    with pytest.raises(ValueError, match=message):
        ec.pp.normalize_size_factors(adata)


@pytest.mark.parametrize(
    "recipe", [ec.Recipe.named("counts"), ec.Recipe([ec.models.Log(2, 1), ReferenceGeneNormalizer()])]
)
def test_the_reference_is_learned_inside_each_fold(recipe):
    adata = reads(3, signal=True)
    ec.tl.vote(adata, "group", 6, recipe=recipe, cv=KFold(3), n_perms=0)
    labels = adata.obs["group"].cat.codes
    pipeline = make_pipeline(recipe, WeightedVoting(6))
    expected = cross_val_predict(pipeline, adata.X, labels, cv=KFold(3), method="decision_function")
    np.testing.assert_allclose(ec.get.result(adata, "vote")["decision"].sel(group="b"), expected, atol=1e-9)


def test_ct_values_and_reference_genes_give_minus_delta_ct():
    ct = pd.DataFrame({"ACTB": [18.0, 20.5], "ESR1": [25.0, 999], "GAPDH": [20.0, 21.5], "PGR": [np.nan, 30]})
    recipe = ec.Recipe([CtValues(), ReferenceGeneNormalizer(["ACTB", "GAPDH"])]).set_output(transform="pandas")
    pd.testing.assert_frame_equal(recipe.fit_transform(ct), pd.DataFrame({"ESR1": [-6.0, -19], "PGR": [np.nan, -9]}))


def test_the_chosen_reference_genes_are_the_steady_ones_whatever_the_loading():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(40, 300)) * np.where(np.arange(300) < 5, 0.05, 0.5)
    logs = np.where(np.arange(300) < 150, 12, 6) + noise + rng.normal(0, 2, (40, 1))
    logs[:, 5] = 16
    assert np.flatnonzero(ReferenceGeneNormalizer().fit(logs).reference_).tolist() == [0, 1, 2, 3, 4]


def test_a_missing_reference_gene_does_not_shift_the_sample():
    logs = pd.DataFrame({"a": [14.0, 15], "b": [8.0, 9], "c": [11.0, 12], "marker": [5.0, 9]})
    step = ReferenceGeneNormalizer(["a", "b", "c"]).fit(logs)
    np.testing.assert_allclose(step.transform(logs.assign(a=np.nan)), [[-6], [-3]])
    with pytest.raises(ValueError, match="half of the reference genes"):
        step.transform(logs.assign(a=np.nan, b=np.nan))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (ReferenceGeneNormalizer(["g1", "G2"]), "'G2' is not among.*Did you mean 'g2'"),
        (ReferenceGeneNormalizer(), "20 genes cannot show"),
        (ReferenceGeneNormalizer(["g1"]), "linear=True"),
        (CtValues(), "no Ct values"),
    ],
)
def test_panel_steps_name_what_is_wrong(step, message):
    with pytest.raises(ValueError, match=message):
        step.fit(reads(0).to_df().iloc[:, :20])


def test_ranks_equal_scipys_on_any_scale():
    counts = reads(0).X
    step = RankNormalizer().fit(counts[:20])
    np.testing.assert_allclose(step.transform(np.log1p(7 * counts)), (stats.rankdata(counts, axis=1) - 0.5) / 400)


def test_ranks_stay_in_place_when_the_low_genes_are_absent():
    counts = reads(0).X
    step, low = RankNormalizer().fit(counts[:20]), counts.mean(axis=0) < 30
    ranks = step.transform(np.where(low, np.nan, counts))
    assert np.isnan(ranks[:, low]).all()
    assert np.abs(ranks - step.transform(counts))[:, ~low].mean() < 0.02
