"""Turn ``cv=`` into folds."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..._core.options import check_count
from .._classifiers.base import Queries
from .._seeding import seeded

LEAVE_ONE_OUT_UP_TO = 200
_DEFAULT_FOLDS = 10
_INNER_FOLDS = 5


class CrossValidator(Protocol):
    """A splitter of scikit-learn."""

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        """Yield the positions of each fold's training and test samples."""


CVLike = str | int | CrossValidator | Iterable[tuple[np.ndarray, np.ndarray]] | None


class Folds(NamedTuple):
    """Each (fold, sample)."""

    train: np.ndarray
    test: np.ndarray

    @property
    def queries(self) -> Queries:
        """Every test sample of every fold."""
        return Queries(*np.nonzero(self.test))

    @property
    def tested(self) -> np.ndarray:
        """The samples that any fold tests."""
        return np.asarray(self.test.any(axis=0))

    @property
    def numbers(self) -> np.ndarray:
        """The first fold that tests each sample; -1 for none."""
        return np.where(self.tested, self.test.argmax(axis=0), -1)

    def pooled(self, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Pool the folds into at most so many training sets, and give for each sample one that does not hold it."""
        needed, places = np.unique(self.numbers.clip(0), return_inverse=True)
        train = [self.train[needed[start::most]].all(axis=0) for start in range(min(most, len(needed)))]
        return np.array(train), places % most


@dataclass(frozen=True, eq=False)
class Splitter:
    """How to cross-validate: ``"auto"``, ``"loo"``, a number of stratified folds, or a scikit-learn splitter."""

    cv: Any = "auto"
    seed: int = 0
    units: np.ndarray | None = None
    """Codes of what stays together in a fold, such as patients or labs."""
    n_repeats: int = 1
    inferred: bool = False
    """Whether the units were found, and not named by the user."""

    def __post_init__(self) -> None:
        if isinstance(self.cv, Iterator):
            object.__setattr__(self, "cv", list(self.cv))

    @property
    def is_given(self) -> bool:
        """Whether the folds are the user's own, which may keep together what no column tells."""
        return not (isinstance(self.cv, str | Integral | None) or type(self.cv).__name__ == "LeaveOneOut")

    @property
    def may_split_units(self) -> bool:
        """Whether the folds stand even if they part a unit: they are the user's, and the units are not."""
        return self.inferred and self.is_given

    def n_units(self, n_samples: int) -> int:
        """Count what folds are made of."""
        return n_samples if self.units is None else len(np.unique(self.units))

    def among(self, rows: np.ndarray) -> "Splitter":
        """Keep the masked samples."""
        return replace(self, units=None if self.units is None else self.units[rows])

    def at_most(self, n_folds: int | str, labels: np.ndarray) -> "Splitter":
        """Let "auto" mean this many folds, as far as there are samples for them."""
        if not (isinstance(self.cv, str) and self.cv == "auto") or isinstance(n_folds, str):
            return self
        fits = n_folds < self.n_units(len(labels)) and n_folds <= np.bincount(labels).max()
        return replace(self, cv=n_folds) if fits else self

    def leaves_one_out(self, n_samples: int) -> bool:
        """Tell whether each sample or unit is its own fold, so that the folds do not depend on the labels."""
        if isinstance(self.cv, str) and self.cv == "auto":
            return self.n_units(n_samples) <= LEAVE_ONE_OUT_UP_TO and self.n_repeats == 1
        by_name = isinstance(self.cv, str) and self.cv == "loo"
        return by_name or ((self.units is None or self.inferred) and type(self.cv).__name__ == "LeaveOneOut")

    def describe(self, n_samples: int) -> str:
        """Name the scheme for a summary."""
        if self.cv is None:
            return "none"
        if self.leaves_one_out(n_samples):
            return "leave-one-out" if self.units is None else "leave-one-group-out"
        if not isinstance(self.cv, str | Integral):
            return type(self.cv).__name__ if hasattr(self.cv, "split") else "given folds"
        if self.inferred and self.units is not None and self._n_folds > self.n_units(n_samples):
            return "leave-one-group-out"
        return f"{self._n_folds}-fold" + (f", {self.n_repeats} repeats" if self.n_repeats > 1 else "")

    def split(self, labels: np.ndarray) -> Folds:
        """Make the folds for one labelling."""
        n_repeats = check_count("n_repeats", self.n_repeats)
        if self.leaves_one_out(len(labels)):
            if n_repeats > 1:
                raise ValueError("Leave-one-out has nothing to repeat. Give cv= a number of folds, or drop n_repeats.")
            units = np.arange(len(labels)) if self.units is None else self.units
            test = np.unique(units)[:, None] == units
            return Folds(~test, test)
        with warnings.catch_warnings():
            # A class with fewer samples than folds is fine as long as each training set has two, which is checked.
            warnings.filterwarnings("ignore", "The least populated class|The groups parameter is ignored")
            splits = self._splits(labels)
        train, test = np.zeros((2, len(splits), len(labels)), dtype=bool)
        for fold, (trained, tested) in enumerate(splits):
            train[fold, trained] = test[fold, tested] = True
        self._check(train, test)
        return Folds(train, test)

    def inner(self, labels: np.ndarray) -> Folds | None:
        """Make inner folds, if any can be made. A class too small to be tested in a fold only trains there."""
        n_units = self.n_units(len(labels))
        if (n_folds := min(_INNER_FOLDS, n_units, int(np.bincount(labels, minlength=1).max()))) < 2:
            return None
        test = Splitter("loo" if n_folds == n_units else n_folds, self.seed, self.units).split(labels).test
        members = labels == np.arange(labels.max() + 1)[:, None]
        test &= ((~test).astype(int) @ members.T >= 2)[:, labels]
        if len(np.unique(labels[test.any(axis=0)])) < min(2, len(np.unique(labels))) or not test.any():
            return None
        test = test[test.any(axis=1)]
        return Folds(~test, test)

    @property
    def _n_folds(self) -> int:
        if isinstance(self.cv, str) and self.cv != "auto":
            raise ValueError(f"cv={self.cv!r} is unknown. Use 'auto', 'loo', a number of folds or a splitter.")
        return _DEFAULT_FOLDS if isinstance(self.cv, str) else check_count("cv", self.cv, 2)

    def _splits(self, labels: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        from sklearn import model_selection  # slow to load, and leave-one-out does without

        cv, placeholder = self.cv, np.empty((len(labels), 1))
        if isinstance(cv, str | Integral):
            kind = model_selection.StratifiedKFold if self.units is None else model_selection.StratifiedGroupKFold
            if self.units is not None and self._n_folds > (n_units := self.n_units(len(labels))):
                if self.inferred:
                    return list(model_selection.LeaveOneGroupOut().split(placeholder, labels, self.units))
                raise ValueError(f"{self._n_folds} folds are more than cv_groups= has groups ({n_units}).")
            if self._n_folds > (largest := np.bincount(labels).max()):
                raise ValueError(f"{self._n_folds} folds are more than the largest class has samples ({largest}).")
            seeds = np.random.SeedSequence(self.seed).generate_state(self.n_repeats)
            splitters = [kind(self._n_folds, shuffle=True, random_state=int(seed)) for seed in seeds]
        elif self.n_repeats > 1:
            raise ValueError("n_repeats needs cv= to be a number of folds; a splitter has its own way to repeat.")
        elif hasattr(cv, "split"):
            if self.units is None and "Group" in type(cv).__name__:
                raise ValueError(f"{type(cv).__name__} needs cv_groups=: the column of obs that holds the groups.")
            splitters = [seeded(cv, self.seed)]
        elif isinstance(cv, list | tuple):
            return list(cv)
        else:
            raise TypeError(f"cv must be 'auto', 'loo', a number, a splitter or a list of splits, not {cv!r}.")
        return [split for splitter in splitters for split in splitter.split(placeholder, labels, self.units)]

    def _check(self, train: np.ndarray, test: np.ndarray) -> None:
        if not test.any(axis=1).all():
            raise ValueError("A fold has no test sample. Use fewer folds.")
        units = np.arange(train.shape[1]) if self.units is None or self.may_split_units else self.units
        if any(np.isin(units[tested], units[trained]).any() for trained, tested in zip(train, test, strict=True)):
            what = "sample" if self.units is None else "group of cv_groups="
            raise ValueError(f"cv puts a {what} in both the training and the test set of a fold, which would leak.")
