"""Signs in the values that genes were picked because they follow the outcome."""

from typing import NamedTuple

import numpy as np
from scipy import special

PANEL_GENES = 100

# Sampling noise spreads test statistics by an SD of 1, whatever the true effects. So of the genes in three windows
# of one width, the middle one holds at most this share. A cut at a threshold piles the genes up just above it.
_MIDDLE_SHARES = {0.6: 0.4, 1.0: 0.46}
_SPREAD_OF_MANY_CLASSES = 0.75
_PILED_P, _PILED_P_OF_FEW = 1e-4, 2e-3
_UNRELATED_P = 0.3
_GENOME_WIDE_P = 1e-7
_HIGHEST_CUT_P = 1e-5


class Association(NamedTuple):
    """How a set of genes follows an outcome."""

    piled_up: bool
    """Test statistics crowd above some threshold, more sharply than sampling noise allows."""
    none_unrelated: bool
    """Hardly a gene is near a statistic of 0, and no common shift of all genes explains that."""
    mostly_significant: bool
    beyond_picking: bool
    """Some gene follows the outcome more closely than the best of a genome of noise would."""


class _Tests(NamedTuple):
    t: np.ndarray
    """(class, gene): each class against the rest."""
    chi: np.ndarray
    """The root of F times its first degrees of freedom: for two classes, the absolute t."""
    df: int
    residual_df: int

    def cut(self, p_value: float) -> float:
        """Give the `chi` that has this p-value."""
        return float(np.sqrt(self.df * special.fdtri(self.df, self.residual_df, 1 - p_value)))


def association(values: np.ndarray, outcome: np.ndarray) -> Association:
    """Look at complete values (sample, gene) beside class codes, or beside numbers given as floats."""
    tests = _tests(values, outcome)
    if tests is None or not (varies := tests.chi == tests.chi).any():
        return Association(False, False, False, False)
    t, chi = tests.t[:, varies], np.sort(tests.chi[varies])
    significant = bool(chi[(len(chi) - 1) // 2] > tests.cut(0.05))
    beyond_picking = bool(chi[-1] > tests.cut(_GENOME_WIDE_P))
    # Each ranking, with the value above which its density only falls if nothing follows the classes.
    rankings = [(chi, tests.cut(0.55 if tests.df == 1 else 0.35))]
    if tests.df > 1:
        sides = ((t.max(axis=0), len(t)), (np.abs(t).max(axis=0), 2 * len(t)))
        rankings += [(np.sort(best), special.ndtri(0.65 ** (1 / n_tails))) for best, n_tails in sides]
    spread, highest = 1 if tests.df == 1 else _SPREAD_OF_MANY_CLASSES, tests.cut(_HIGHEST_CUT_P)
    limit = _PILED_P_OF_FEW if len(chi) <= 2 * PANEL_GENES and not beyond_picking else _PILED_P
    piled_up = any(_pile_p(rising, lowest, highest, spread) < limit for rising, lowest in rankings)
    shifted = len(chi) > PANEL_GENES and np.abs(np.sign(t).mean(axis=1)).max() > 0.7
    gap = (significant and chi[0] > tests.cut(_UNRELATED_P)) or (tests.df == 1 and _is_hollow(chi))
    return Association(piled_up, bool(gap and not shifted), significant, beyond_picking)


def follows(values: np.ndarray, outcome: np.ndarray, p_value: float) -> np.ndarray:
    """Mark the genes whose analysis of variance, or regression, is significant at this level."""
    tests = _tests(values, outcome)
    return np.zeros(values.shape[1], dtype=bool) if tests is None else tests.chi > tests.cut(p_value)


def _tests(values: np.ndarray, outcome: np.ndarray) -> _Tests | None:
    """Test each gene, if the samples allow a test. A constant gene gets NaN."""
    numeric = outcome.dtype.kind == "f"
    sides = outcome[None] if numeric else (outcome == np.unique(outcome)[:, None]).astype(float)
    n_samples, df = len(outcome), 1 if numeric else len(sides) - 1
    if n_samples < df + 3 or np.ptp(outcome) == 0:
        return None
    shifted, contrasts = values - values[0], sides - sides.mean(axis=1, keepdims=True)
    total = np.einsum("ij,ij->j", shifted, shifted) - shifted.sum(axis=0) ** 2 / n_samples
    total[total <= 0] = np.nan
    sums = contrasts @ shifted
    r = sums / np.sqrt(np.square(contrasts).sum(axis=1)[:, None] * total)
    explained = r[0] ** 2 if df == 1 else (sums**2 / sides.sum(axis=1)[:, None]).sum(axis=0) / total
    chi = np.sqrt((n_samples - df - 1) * explained / np.maximum(1 - explained, 1e-15))
    return _Tests(r * np.sqrt((n_samples - 2) / np.maximum(1 - r**2, 1e-15)), chi, df, n_samples - df - 1)


def _pile_p(rising: np.ndarray, lowest: float, highest: float, spread: float) -> float:
    """Give the binomial p-value of the fullest window that has a sharp lower edge within these limits."""
    # Genes with the very same statistic are copies or have few values, and count once.
    rising = rising[np.diff(rising, prepend=-np.inf) > 1e-9]
    lowest_p = 1.0
    for width, share in _MIDDLE_SHARES.items():
        starts = rising[(rising > max(lowest, width * spread)) & (rising < highest)]
        edges = starts + width * spread * np.arange(-1, 3)[:, None]
        below, middle, above = np.diff(np.searchsorted(rising, edges), axis=0)
        piled = middle > 3 * below
        p_values = special.bdtrc(middle[piled] - 1, (below + middle + above)[piled], share)
        lowest_p = p_values.min(initial=lowest_p)
    return lowest_p


def _is_hollow(rising: np.ndarray) -> bool:
    """Tell whether a tenth as many absolute t lie near 0 as in the fullest window. In a whole genome, most do."""
    counts = np.searchsorted(rising, rising + 0.5) - np.arange(len(rising))
    return bool(10 * (np.searchsorted(rising, 0.5) + 2) <= counts.max())
