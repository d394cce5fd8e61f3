"""Noise must stay at chance, and what would lift it above is refused or marked."""

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

import exprclass as ec

OUTSIDE = "genes chosen outside the folds"
N_NOISE_SETS = 20


def noise(rng=0, n_samples=24, n_genes=600, **options):
    return ec.datasets.simulate(n_samples, n_genes, effect=0, rng=rng, **options)


def top(adata, n_genes=40):
    return adata[:, adata.var["s2n"].nlargest(n_genes).index].copy()


def vote(adata, groupby="group", **options):
    ec.tl.vote(adata, groupby, 10, n_perms=0, **options)
    return ec.get.result(adata, "vote")


def classify(model, **options):
    def accuracy(adata):
        ec.tl.classify(adata, "group", model, cv=3, n_perms=0, rng=0, **options)
        return ec.get.performance(adata).loc["cv", "accuracy"]

    return accuracy


def curve(tool, **options):
    def accuracy(adata):
        getattr(ec.tl, tool)(adata, "group", cv=3, rng=0, **options)
        return ec.get.result(adata, tool)["accuracy"].values

    return accuracy


def picked_beforehand(adata):
    return classify("svm")(adata[:, ec.models.S2NSelector(20).fit(adata.X, adata.obs["group"]).keep_].copy())


def above_chance(accuracy):
    values = np.array([accuracy(noise(rng)) for rng in range(N_NOISE_SETS)])
    return (values.mean(axis=0) - 0.5 > 3 * values.std(axis=0, ddof=1) / np.sqrt(N_NOISE_SETS)).any()


ROUTES = {
    "vote": classify("vote"),
    "knn": classify("knn"),
    "svm": classify("svm"),
    "svm on the selector's genes": classify("svm", recipe=[ec.models.S2NSelector(20)]),
    "foreign": classify(GaussianNB(), n_genes=20),
    "auto": classify("vote", n_genes="auto"),
    "sweep": curve("sweep", model=["vote", "knn", "svm"], n_genes=[5, 50]),
    "rfe": curve("rfe", step=0.4),
}


@pytest.mark.parametrize("route", ROUTES)
def test_noise_is_not_predicted_above_chance(route):
    assert not above_chance(ROUTES[route])


def test_the_same_measure_does_catch_genes_picked_beforehand():
    assert above_chance(picked_beforehand)


@pytest.fixture
def ranked():
    adata = noise(n_samples=36)
    ec.tl.s2n(adata, "group")
    return adata


class TestPickedGenes:
    @pytest.mark.parametrize("tool", ["vote", "classify", "signature", "sweep", "rfe"])
    def test_every_cross_validating_tool_refuses_the_top_genes(self, ranked, tool):
        cut = top(ranked, 80)
        with pytest.raises(ValueError, match=r"80 genes are the top of tl.s2n.*Pass all genes"):
            getattr(ec.tl, tool)(cut, "group", **({"good": "A"} if tool == "signature" else {}))
        assert tool not in cut.uns

    @pytest.mark.parametrize(
        "pick",
        [
            lambda adata: ec.get.markers(adata, n_genes=10)["gene"].unique(),
            lambda adata: ec.get.markers(adata, groups="B", n_genes=20)["gene"],
            lambda adata: adata.var["s2n"] > adata.var["s2n"].median(),
            lambda adata: adata.var["s2n"].nlargest(100).index[::3],
            lambda adata: (ec.get.result(adata, "s2n")["p_value"].min("group") < 0.05).values,
        ],
        ids=["of each class", "of one class", "the better half", "some of the best", "significant"],
    )
    def test_any_usual_cut_is_seen(self, pick):
        adata = noise(n_samples=36, n_classes=3)
        ec.tl.s2n(adata, "group", n_perms=100, rng=0)
        with pytest.raises(ValueError, match="are the top of"):
            vote(adata[:, pick(adata)].copy())

    def test_the_genes_of_a_predictor_or_an_elimination_are_seen(self):
        adata = noise()
        vote(adata)
        ec.tl.rfe(adata, "group", cv=None)
        with pytest.raises(ValueError, match=r"top of tl\.vote"):
            vote(adata[:, ec.get.markers(adata, "vote")["gene"]].copy())
        with pytest.raises(ValueError, match=r"top of tl\.rfe"):
            vote(adata[:, adata.var["rfe"] <= 30].copy())

    def test_scanpys_ranking_is_seen(self):
        scanpy, adata = pytest.importorskip("scanpy"), noise()
        scanpy.tl.rank_genes_groups(adata, "group", method="t-test")
        with pytest.raises(ValueError, match="rank_genes_groups"):
            vote(adata[:, adata.uns["rank_genes_groups"]["names"]["A"][:30]].copy())
        assert "note" not in vote(adata[:, :300].copy()).attrs

    def test_it_is_seen_after_the_archive_under_another_column_and_as_a_mask(self, ranked, tmp_path):
        ec.write(top(ranked), tmp_path / "cut.h5ad")
        back = ec.read(tmp_path / "cut.h5ad")
        back.obs["renamed"] = back.obs["group"].map({"A": "ill", "B": "well"})
        with pytest.raises(ValueError, match="are the top of"):
            vote(back, "renamed")
        with pytest.raises(ValueError, match="are the top of"):
            vote(ranked, mask_var=ranked.var["s2n"] > 0.3)

    def test_insisting_marks_the_result(self, ranked):
        result = vote(top(ranked), allow_leak=True)
        assert OUTSIDE in result.attrs["note"]
        assert "optimistic" in result.attrs["summary"]

    @pytest.mark.parametrize("as_column", [True, False])
    def test_genes_from_the_training_samples_may_score_the_others_only(self, as_column):
        adata = noise(n_samples=36)
        ec.tl.s2n(adata, "group", mask_obs="train" if as_column else adata.obs["train"].to_numpy())
        with pytest.raises(ValueError, match="cv=None"):
            vote(top(adata), train="train")
        assert set(vote(top(adata), train="train", cv=None)["role"].values) == {"excluded", "held_out"}
        assert (vote(top(adata), mask_obs=~adata.obs["train"])["role"] == "cv").sum() == 12

    def test_genes_from_all_samples_may_not_score_the_held_out_ones(self, ranked):
        with pytest.raises(ValueError, match="are the top of"):
            vote(top(ranked), train="train", cv=None)

    def test_cuts_that_ignore_the_classes_pass(self):
        adata = ec.datasets.golub_initial()
        ec.pp.clip(adata)
        ec.tl.s2n(adata, "diagnosis")
        spread = np.asarray(adata.X).std(axis=0)
        for kept in (spread > 0, spread > np.median(spread), np.argsort(-spread)[:50], slice(0, 7000), slice(0, 30)):
            assert "note" not in vote(adata[:, kept].copy(), "diagnosis", strata=None).attrs

    def test_dropping_the_constant_genes_that_every_ranking_puts_last_passes(self):
        scanpy, adata = pytest.importorskip("scanpy"), noise()
        adata.X[:, 300:] = 5.3
        ec.tl.s2n(adata, "group", n_perms=20, rng=0)
        ec.tl.rfe(adata, "group", cv=None)
        ec.tl.classify(adata, "group", "svm", n_perms=0)
        scanpy.tl.rank_genes_groups(adata, "group", method="t-test")
        assert "note" not in vote(adata[:, :300].copy()).attrs

    def test_a_ranking_whose_samples_cannot_be_traced_is_noted(self):
        adata = noise(n_samples=36)
        ec.tl.s2n(adata, "group", mask_obs=adata.obs["train"].to_numpy())
        assert OUTSIDE in vote(top(adata, 80)[adata.obs["train"]].copy()).attrs["note"]

    def test_genes_ranked_by_other_classes_pass(self, ranked):
        ranked.obs["sex"] = np.random.default_rng(0).choice(["f", "m"], 36)
        assert "note" not in vote(top(ranked), "sex").attrs

    def test_where_the_records_cannot_tell_the_result_and_summary_say_so(self):
        adata = noise()
        assert OUTSIDE not in vote(adata).attrs["summary"]
        for result in (vote(adata, mask_var=np.arange(600) < 300), vote(adata[:, :10].copy())):
            assert OUTSIDE in result.attrs["note"]
            assert OUTSIDE in result.attrs["summary"]


class TestCombat:
    @pytest.fixture
    def adata(self):
        return noise(n_samples=36, n_batches=2)

    @pytest.mark.parametrize(
        "correct",
        [
            lambda adata: ec.pp.combat(adata, "batch", covariates="group"),
            lambda adata: ec.pp.combat(adata, "batch", covariates=["time", "group"]),
            lambda adata: ec.pp.recipe(adata, [ec.models.ComBat("batch", covariates=["group"])]),
        ],
    )
    def test_the_class_as_a_covariate_is_refused(self, adata, correct):
        correct(adata)
        with pytest.raises(ValueError, match=r"ComBat with 'group'.*recipe="):
            vote(adata)

    def test_inside_the_folds_the_class_as_a_covariate_is_permuted_with_the_labels(self):
        adata = noise(n_samples=12, n_genes=60, n_batches=2)
        # Only two samples can swap their labels, so the one permutation is known.
        swapped, last = adata.copy(), [0, 11]
        adata.obs["stratum"] = np.arange(12) % 11
        swapped.obs.iloc[last, swapped.obs.columns.get_loc("group")] = ["B", "A"]
        options = {"recipe": [ec.models.ComBat("batch", covariates="group")], "cv": "loo"}
        strengths = np.sort(vote(swapped, **options)["strength"].values)
        for n_called in (3, 6, 9):
            ec.tl.vote(adata, "group", 10, n_perms=5, strata="stratum", min_strength=strengths[-n_called], **options)
            assert ec.get.result(adata, "vote")["permuted_call_rate"].values.tolist() == [n_called / 12]

    def test_other_covariates_and_other_layers_pass(self, adata):
        adata.layers["corrected"] = adata.X.copy()
        ec.pp.combat(adata, "batch", covariates="time")
        ec.pp.combat(adata, "batch", covariates="group", layer="corrected")
        assert "note" not in vote(adata).attrs
        with pytest.raises(ValueError, match="ComBat"):
            vote(adata, layer="corrected")
