"""Published and obtained figures of Khan et al. 2001."""

import exprclass as ec

TITLE = "Khan 2001: small round blue cell tumours"

_MODELS = {"svm": "SVM", "vote": "Voting", "knn": "kNN"}
_DEPARTURE = "The paper used neural networks. TEST-21 is a copy of the training sample EWS-T13."


def rows() -> list[tuple[str, str, str, str]]:
    """Give what was measured, the published figure, the obtained one, and any departure from the paper."""
    adata, table = ec.datasets.khan(), []
    for model, title in _MODELS.items():
        ec.tl.classify(adata, "tumor_type", model, train="train", cv=None, rng=0)
        n, accuracy, n_called, n_wrong = ec.get.performance(adata).loc[
            "held_out", ["n", "accuracy", "n_called", "n_wrong"]
        ]
        foreign = adata.obs.loc[adata.obs["tumor_type"] == "non-SRBCT", ["classify", "classify_strength"]]
        table += [
            (
                f"{title}: test samples of the four classes",
                "",
                f"{accuracy * n:.0f}/{n:.0f} right; {n_called:.0f} called, {n_wrong:.0f} wrong",
                _DEPARTURE if model == "svm" else "",
            ),
            (
                f"{title}: test samples of none of the classes",
                "",
                f"{foreign['classify'].count()}/{len(foreign)} called; "
                f"strength up to {foreign['classify_strength'].max():.2f}",
                "",
            ),
        ]
    return table
