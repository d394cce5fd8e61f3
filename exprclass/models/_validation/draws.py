"""Rank the genes and fit templates on each of a stack of weighted training sets."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..._core.kernel.scores import Statistic, contrast_scores, moments
from ..._core.kernel.sums import Kernel
from ..._core.kernel.templates import template_scores
from ..._core.matrix import Matrix
from ..._core.messages import listed
from ..._core.parallel import map_blocks, spans
from ..._core.testing.resampling import ranking
from .._recipe import Prepared, Recipe

Result = TypeVar("Result")


class _Values:
    """What a recipe made of the matrix, and where its genes stand among those that entered."""

    def __init__(self, prepared: Prepared, genes: pd.Index) -> None:
        self.x, self.ranking, self.usable = prepared.values, prepared.ranking, prepared.usable
        self.genes = genes.get_indexer(self.x.genes)
        if (self.genes < 0).any():
            raise ValueError(
                f"The recipe makes new features ({listed(self.x.genes[self.genes < 0], 3)}), so there are no genes "
                "to follow from draw to draw. Leave that step out."
            )
        self.column_of = np.full(len(genes), -1)
        self.column_of[self.genes] = np.arange(len(self.genes))


class Fits:
    """The fits of one block of draws. Genes are positions in the matrix before the recipe."""

    def __init__(self, job: "Resampling", values: _Values, weights: np.ndarray) -> None:
        self.weights, self._job, self._values = weights, job, values
        members = job.labels == np.arange(2)[:, None]
        # For a large subset, subtract the left-out samples from the class total.
        subtracts = weights.max() == 1 and weights[:, job.labels >= 0].mean() > 0.5
        sides = ((1 - weights if subtracts else weights)[:, None] * members).reshape(-1, weights.shape[1])
        rows = np.concatenate([np.zeros_like(sides[:1]), members, sides])
        own = 3 + np.arange(len(sides)).reshape(-1, 2)
        self._contrasts = np.stack(np.broadcast_arrays([1, 2], own) if subtracts else (own, 0 * own), axis=-1)
        ranked = Kernel(values.ranking)(rows)
        self._sums = ranked if values.ranking is values.x else Kernel(values.x)(rows)
        self.genes = values.genes
        self.scores = contrast_scores(ranked, self._contrasts, job.statistic)
        """(draw, one of `genes`)."""
        self.order = ranking(self.scores, self.genes, values.usable)
        """(draw, rank): the genes, best first."""

    def top(self, n_genes: int) -> np.ndarray:
        """Give each draw's best genes."""
        if n_genes > (available := int((self.order[:, :n_genes] >= 0).sum(axis=1).min())):
            raise ValueError(
                f"n_genes={n_genes:,} asks for more genes than exist: there are {available:,} after any mask and "
                "filter. Lower n_genes."
            )
        return self.order[:, :n_genes].copy()

    def calls(self, lists: np.ndarray, tested: np.ndarray) -> np.ndarray:
        """Call the `tested` samples (draw, sample) by each gene list (draw, list, k): (draw, list, sample).

        Other samples, and those without a score, get -1. A gene that a draw's filter drops counts as missing.
        """
        values, cutoff = self._values, self._job.cutoff
        n_draws, n_lists, size = lists.shape
        columns = values.column_of[lists].reshape(n_draws, 1, -1)
        kept = (lists.reshape(columns.shape) >= 0) & (columns >= 0)
        columns = columns * kept
        if values.usable is not None:
            kept &= np.take_along_axis(values.usable[:, None], columns, axis=2)
        means = np.where(kept, moments(self._sums, self._contrasts, columns).mean, np.nan)
        samples = np.argsort(~tested, axis=1, kind="stable")[:, : tested.sum(axis=1).max()].repeat(n_lists, axis=0)

        def scores(side: int) -> np.ndarray:
            fits = columns.reshape(-1, size), means[:, side].reshape(-1, size)
            return template_scores(values.x, samples, *fits)[..., 0]

        lead = scores(0) - (scores(1) if cutoff is None else cutoff)
        calls = np.full((len(samples), tested.shape[1]), -1, dtype=np.int8)
        np.put_along_axis(calls, samples, np.where(np.isnan(lead), -1, lead <= 0), axis=1)
        return np.where(tested[:, None], calls.reshape(n_draws, n_lists, -1), np.int8(-1))


@dataclass(frozen=True, eq=False)
class Resampling:
    """A recipe, a ranking and a template rule, to be fitted again on every draw."""

    recipe: Recipe
    x: Matrix
    """Resident."""
    obs: pd.DataFrame | None
    labels: np.ndarray
    """0 for the good class, 1 for the poor one, -1 for none."""
    statistic: Statistic
    cutoff: float | None
    """For the correlation with the good template. With None, the nearer of the two classes' templates wins."""
    n_jobs: int | None = None

    def each(self, function: Callable[[Fits, slice], Result], weights: np.ndarray) -> Iterator[Result]:
        """Yield ``function(fits, their rows)`` for each block of the draws (draw, sample), in order."""
        blocks = spans(len(weights), Kernel(self.x).block_rows // 4 if self.recipe.stacks else 1)
        return map_blocks(partial(self._block, function, self._shared, weights), blocks, self.n_jobs, "Draws")

    def one(self, train: np.ndarray) -> Fits:
        """Fit on the masked samples: the stack of one."""
        return self._fits(self._shared, train[None].astype(np.int32))

    @cached_property
    def _shared(self) -> _Values | None:
        return None if self.recipe.named_steps else _Values(Prepared(self.x, self.x), self.x.genes)

    def _block(
        self, function: Callable[[Fits, slice], Result], shared: _Values | None, weights: np.ndarray, span: slice
    ) -> Result:
        return function(self._fits(shared, weights[span]), span)

    def _fits(self, values: _Values | None, weights: np.ndarray) -> Fits:
        if values is None:
            values = _Values(clone(self.recipe)._fit_stack(self.x, self.labels, self.obs, weights > 0), self.x.genes)
        return Fits(self, values, weights)
