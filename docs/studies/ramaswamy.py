"""Published and obtained figures of Ramaswamy et al. 2001."""

from anndata import AnnData

import exprclass as ec

TITLE = "Ramaswamy 2001: 14 tumour types"

_MODELS = {"svm": "SVM, all genes", "vote": "Voting, 50 genes", "knn": "kNN, 50 genes"}
_STRATEGIES = {"one_vs_all": "one against all", "all_pairs": "all pairs"}


def rows() -> list[tuple[str, str, str, str]]:
    """Give what was measured, the published figure, the obtained one, and any departure from the paper."""
    linear = ec.datasets.ramaswamy()
    adata = ec.pp.log(linear, copy=True)
    copy = "A filtered copy of 190 samples and 1,363 probes, as log10 values; the paper had 16,063 probes."
    table = [
        (
            f"Leave-one-out, {title}, {scheme}",
            "78% right" if (model, strategy) == ("svm", "one_vs_all") else "",
            _outcome(adata, model, strategy),
            copy if (model, strategy) == ("svm", "one_vs_all") else "",
        )
        for model, title in _MODELS.items()
        for strategy, scheme in _STRATEGIES.items()
    ]
    table.append(("The first row without the log", "", _outcome(linear, "svm", "one_vs_all"), ""))
    types, n_called = adata.obs["tumor_type"], 0
    for unseen in types.cat.categories:
        ec.tl.classify(adata, "tumor_type", "svm", train=types != unseen, cv=None, rng=0)
        n_called += adata.obs["classify"].notna().sum()
    table.append(
        (
            "Samples that the SVM calls although their type was left out of training",
            "",
            f"{n_called}/{adata.n_obs}",
            "Not in the paper. A no-call is no detector of unknown classes.",
        )
    )
    return table


def _outcome(adata: AnnData, model: str, strategy: str) -> str:
    ec.tl.classify(adata, "tumor_type", model, strategy=strategy, n_perms=0, rng=0)
    n, accuracy, n_called, n_wrong = ec.get.performance(adata).loc["cv", ["n", "accuracy", "n_called", "n_wrong"]]
    return f"{accuracy:.0%} right ({accuracy * n:.0f}/{n:.0f}); {n_called:.0f} called, {n_wrong:.0f} wrong"
