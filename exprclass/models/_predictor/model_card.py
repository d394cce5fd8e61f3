"""A model in a few lines, for terminals and notebooks."""

from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np

from ..._core.messages import counted, listed
from .._recipe import Recipe
from .frozen import FrozenModel


def step_list(recipe: Recipe) -> str:
    """Name a recipe's steps."""
    return ", ".join(name for name, _ in recipe.named_steps)


def recorded_step(step: Mapping[str, Any]) -> str:
    """Write a step of the history as the call that made it, without arrays."""
    description = step.get("description")
    if not isinstance(description, Mapping):
        return str(description or step["name"])
    params = description["params"].items()
    shown = (f"{name}={value!r}" for name, value in params if value is not None and len(repr(value)) < 60)
    return f"pp.{step['name']}({', '.join(shown)})"


def as_text(model: FrozenModel) -> str:
    """Give aligned lines. Control characters in a name are shown, not sent to the terminal."""
    rows = _rows(model)
    lines = ["Predictor", *(f"  {name:<{max(map(len, rows))}}  {value}" for name, value in rows.items())]
    return "\n".join("".join(c if c.isprintable() else repr(c)[1:-1] for c in line) for line in lines)


def as_html(model: FrozenModel) -> str:
    """Give a table. Its class keeps MathJax from reading a name with dollar signs as a formula."""
    rows = "".join(
        f'<tr><th style="text-align:left">{name}</th><td style="text-align:left">{escape(value)}</td></tr>'
        for name, value in _rows(model).items()
    )
    return f'<table class="tex2jax_ignore mathjax_ignore"><caption>Predictor</caption>{rows}</table>'


def _rows(model: FrozenModel) -> dict[str, str]:
    trained = (
        "" if model._centers is None else f"{counted(model._n_trained, 'sample')}: {model._mix(model._centers.shares_)}"
    )
    verdict = f"p = {model.p_value:.2g}" + (": NOT shown to predict better than chance" if model._failed else "")
    rows = {
        "classes": listed(model.groups, 14) + (f" of {model.groupby!r}" if model.groupby else ""),
        "classifier": " ".join(repr(model.estimator).split()),
        "genes": f"uses {len(model._needed_genes):,} of {len(model.genes):,}",
        "expects": ", ".join(map(recorded_step, model.applied)),
        "recipe": step_list(model.recipe),
        "needs": ", ".join(f"obs[{step.obs_columns[0]!r}]" for _, step in model.recipe.named_steps if step.obs_columns),
        "covariates": "" if model.covariates is None else ", ".join(model.covariates.terms),
        "min. strength": f"{model.min_strength:g}" if model.min_strength or model.max_error is None else "",
        "min. probability": _threshold(model),
        "trained on": trained or "no data of its own, so fewer checks",
        "permutation test": "none" if np.isnan(model.p_value) else verdict,
        "centring": "" if model.center is None else f"each gene on a cohort's {model.center}",
        "offsets": "" if model.offsets is None else f"from a reference cohort of {model.n_reference:,}",
        "caveats": "; ".join(map(str, model.notes)),
    }
    return {name: value for name, value in rows.items() if value}


def _threshold(model: FrozenModel) -> str:
    if model.max_error is None or model.calibration is None:
        return ""
    return f"{model.calibration.threshold[0]:.2f}, for at most {model.max_error:.0%} of calls wrong"
