"""Keep an outcome, or a tally of reads, that was read as one more gene out of a predictor."""

import re
from dataclasses import replace

import numpy as np

from ..._core.design.picking import follows
from ..._core.design.preview import filled
from ..._core.matrix import Matrix
from ..._core.messages import listed
from ..._core.positions import evenly_masked
from ..._core.tallies import SUMMARY
from ..._store.run import Run
from .design import Data
from .leaks import is_known

# None of these is a gene's symbol. EFS is one, so it needs a suffix.
_WORDS = (
    "os", "pfs", "dfs", "rfs", "dss", "dmfs", "survival", "overallsurvival", "time", "event", "status", "vitalstatus",
    "relapse", "recurrence", "metastasis", "death", "dead", "died", "response", "responder", "outcome", "target",
    "label", "class", "group", "diagnosis", "y",
)  # fmt: skip
_SUFFIX = "(?:time|event|status|days|months|years|label|code)"
_OUTCOME = re.compile(f"(?:{'|'.join(_WORDS)}){_SUFFIX}?|efs{_SUFFIX}")
_SPELLINGS = [spelling for word in _WORDS for spelling in (word, word.upper(), word.capitalize())]
_EDGE = 25
_ROWS_SEEN = 12
_MOST_COLUMNS = 10
_FOLLOWS_P = 1e-3


def without_outcomes(run: Run, data: Data, outcome: np.ndarray) -> Data:
    """Leave out the columns that are no genes, and say so.

    Outcomes are named like one, or follow the `outcome` (class codes with -1 for none, or floats) in whole numbers
    where the genes have fractions.
    """
    x, ends = data.x, np.unique(np.r_[:_EDGE, -_EDGE:0] % data.x.shape[1])
    tallies = [place for place in ends if data.scale.is_counts and SUMMARY.fullmatch(str(x.genes[place]))]
    found = {
        "outcomes": np.setdiff1d(np.union1d(_by_name(run, x, ends), _by_values(x, outcome)), tallies).astype(int),
        "tallies of reads": np.array(tallies, dtype=int),
    }
    suspects = np.concatenate(list(found.values()))
    if not 0 < len(suspects) < x.shape[1]:
        return data
    run.remarks.extend(
        f"Left out, as {kind} that stand among the genes: {listed(x.genes[places])}. They belong in obs; "
        "fixed_genes=True keeps them."
        for kind, places in found.items()
        if len(places)
    )
    return replace(data, x=x.take(columns=~np.isin(np.arange(x.shape[1]), suspects)))


def _by_name(run: Run, x: Matrix, ends: np.ndarray) -> np.ndarray:
    """Look up the usual names everywhere, and their variants at the table's two ends, where such columns stand."""
    own = [name for name in run.outcome_columns.values() if isinstance(name, str)]
    found = [x.genes.get_loc(name) for name in (*_SPELLINGS, *own) if name in x.genes]
    names = (re.sub("[^a-z0-9]", "", str(name).lower()) for name in x.genes[ends])
    return np.array(found + [place for place, name in zip(ends, names, strict=True) if _OUTCOME.fullmatch(name)])


def _by_values(x: Matrix, outcome: np.ndarray) -> np.ndarray:
    block = x.take(evenly_masked(x.shape[0], _ROWS_SEEN)).dense()
    whole = np.flatnonzero(~(block > np.floor(block)).any(axis=0))
    whole = whole[(block[:, whole] != block[0, whole]).any(axis=0)]
    if not 0 < len(whole) <= min(_MOST_COLUMNS, x.shape[1] // 4):
        return whole[:0]
    known = is_known(outcome)
    values = x.take(known, whole).dense()
    stays = ~(values > np.floor(values)).any(axis=0) & (np.fmax.reduce(values) > np.fmin.reduce(values))
    return whole[stays][follows(filled(values[:, stays]), outcome[known], _FOLLOWS_P)]
