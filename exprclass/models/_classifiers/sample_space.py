"""Classifiers that see the genes only through a table that compares samples: inner products, or distances."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._core.kernel.scores import set_moments
from ..._core.kernel.sums import Kernel
from ..._core.kernel.training_sets import TrainingSets, class_decisions
from ..._core.matrix import CHUNK_VALUES, Matrix
from ..._core.memory import require_memory
from ..._core.parallel import map_blocks, spans
from .._recipe import Prepared
from .base import Decisions, Queries
from .binary import BinaryClassifier


@dataclass(frozen=True, eq=False)
class Fold:
    """Values (sample, gene), with the mean and scale that each gene has in one training set."""

    values: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    train: np.ndarray
    test: np.ndarray
    """Like `train`, positions of samples."""
    genes: np.ndarray
    """Positions of the genes that this training set may use."""

    def scaled(self, rows: np.ndarray, genes: np.ndarray) -> np.ndarray:
        """Give a block of centred and scaled values."""
        block = self.values.take(genes, axis=1).take(rows, axis=0)
        block -= self.mean[genes]
        block /= self.scale[genes]
        return block


def at_mean(block: np.ndarray) -> np.ndarray:
    """Put missing centred values at the training mean."""
    missing = np.isnan(block)
    return np.where(missing, 0, block) if missing.any() else block


def require_table(n_rows: int, n_columns: int) -> None:
    """Refuse a table of samples against samples that would not fit in memory, with the copies made from it."""
    require_memory(
        5 * 8 * n_rows * n_columns,
        f"Comparing {n_rows:,} with {n_columns:,} samples",
        "Choose fewer samples with mask_obs=, or use weighted voting.",
    )


class SampleSpaceClassifier(BinaryClassifier):
    """It implements `_compare` and `_margins`, and gets validation and sweeps that share all they can.

    The table is a sum over genes. So a sweep adds each gene once, and without a choice of genes one table serves
    every problem and every labelling of a fold.
    """

    standardize: bool

    def _compare(self, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        """Give the table for scaled values (sample, gene). Only `test` has missing values."""
        raise NotImplementedError

    def _margins(self, tables: Iterable[np.ndarray], signs: np.ndarray) -> np.ndarray:
        """Give margins (table, test sample). `signs` puts each training sample on side 1 or -1, or with 0 on none."""
        raise NotImplementedError

    def _signs(self, labels: np.ndarray, n_groups: int) -> np.ndarray:
        """Turn labels (..., sample) into signs (..., problem, sample)."""
        problems = self._problems(n_groups).astype(np.int8)
        return np.moveaxis((problems[:, 0] - problems[:, 1])[:, labels], 0, -2)

    def _scaling(self, kernel: Kernel, train: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give each gene's mean and SD over the masked samples, as scikit-learn's StandardScaler takes them."""
        (n,), (mean,), (variance,) = set_moments(kernel, train[None])
        return mean, np.sqrt(np.where((variance > 0) & self.standardize, variance * (n - 1) / np.maximum(n, 1), 1))

    def _whole(self, prepared: Prepared) -> Fold:
        """Give the fold that trains on every sample."""
        rows, genes = (np.arange(size) for size in prepared.values.shape)
        scaling = self._scaling(Kernel(prepared.values), np.ones(len(rows)))
        return Fold(prepared.values.dense(), *scaling, rows, rows[:0], genes)

    def _ranked(
        self, prepared: Prepared, sets: TrainingSets, n_genes: int | None, n_jobs: int | None = None
    ) -> np.ndarray | None:
        """Give the genes (labelling, fold, problem, k) by S2N, or None if a fold starts from all that it has."""
        return None if n_genes is None else self._select(prepared, sets, n_genes, n_jobs)[0]

    def _validate(
        self, prepared: Prepared, sets: TrainingSets, queries: Queries, n_jobs: int | None, details: bool
    ) -> Decisions:
        return self._sweep(prepared, sets, queries, n_jobs, [self.n_genes])[:, :, 0]

    def _sweep(
        self, prepared: Prepared, sets: TrainingSets, queries: Queries, n_jobs: int | None, counts: Sequence[int | None]
    ) -> Decisions:
        x, markers = prepared.values, self._ranked(prepared, sets, counts[-1], n_jobs)
        if markers is not None:
            needed = np.bincount(markers.ravel(), minlength=x.shape[1]) > 0
            x, markers = x.take(columns=needed), (np.cumsum(needed) - 1)[markers]
        values = x.dense()
        kernel = Kernel(x if x.in_memory else Matrix(values, x.samples, x.genes))
        usable = prepared.usable if markers is None else None
        decide = partial(self._decide_fold, values, kernel, usable, sets, queries, markers, counts)
        margins = np.concatenate(list(map_blocks(decide, range(len(sets.train)), n_jobs, "Folds")), axis=-1)
        return Decisions(class_decisions(margins.transpose(0, 3, 2, 1), self._problems(sets.n_groups)))

    def _decide_fold(
        self,
        values: np.ndarray,
        kernel: Kernel,
        usable: np.ndarray | None,
        sets: TrainingSets,
        queries: Queries,
        markers: np.ndarray | None,
        counts: Sequence[int | None],
        number: int,
    ) -> np.ndarray:
        """Give margins (labelling, problem, count, test sample)."""
        train, test = sets.train[number], queries.sample[queries.fold == number]
        genes = np.arange(values.shape[1]) if usable is None else np.flatnonzero(usable[number])
        fold = Fold(values, *self._scaling(kernel, train), np.flatnonzero(train), test, genes)
        signs = self._signs(sets.labels[:, train], sets.n_groups)
        problems = signs.reshape(-1, signs.shape[-1])
        if markers is None:
            margins = self._from_all_genes(fold, problems, counts)
        else:
            chosen = markers[:, number].reshape(len(problems), -1)
            margins = [self._from_markers(fold, *pair, counts) for pair in zip(problems, chosen, strict=True)]
        return np.reshape(margins, (*signs.shape[:2], len(counts), len(test)))

    def _from_all_genes(self, fold: Fold, problems: np.ndarray, counts: Sequence[int | None]) -> list[np.ndarray]:
        tables = list(self._tables(fold, fold.train, fold.genes, counts))
        blank = _blank(fold, fold.genes, counts)
        return [np.where(blank, np.nan, self._margins(tables, signs)) for signs in problems]

    def _from_markers(
        self, fold: Fold, signs: np.ndarray, genes: np.ndarray, counts: Sequence[int | None]
    ) -> np.ndarray:
        margins = self._margins(self._tables(fold, fold.train[signs != 0], genes, counts), signs[signs != 0])
        return np.where(_blank(fold, genes, counts), np.nan, margins)

    def _tables(
        self, fold: Fold, train: np.ndarray, genes: np.ndarray, counts: Sequence[int | None]
    ) -> Iterator[np.ndarray]:
        """Yield the table on the first so many genes, for rising counts."""
        rows, start = np.concatenate([train, fold.test]), None
        table: np.ndarray | None = None
        for count in counts:
            added, start = genes[start:count], count
            for span in spans(len(added), CHUNK_VALUES // len(fold.values)):
                block = fold.scaled(rows, added[span])
                part = self._compare(at_mean(block[: len(train)]), block[len(train) :])
                table = part if table is None else np.add(part, table, out=part)
            assert table is not None
            yield table


def _blank(fold: Fold, genes: np.ndarray, counts: Sequence[int | None]) -> np.ndarray:
    """Mask (count, test sample) where all of the first so many genes are missing."""
    missing = np.isnan(fold.values[fold.test[:, None], genes] - fold.mean[genes])
    return np.array([missing[:, :count].all(axis=1) for count in counts])
