"""Two outcomes, of which one is the good one."""

from dataclasses import replace

import numpy as np

from ..._core.messages import listed
from ..._store.reading.expression import Labelled
from ...models._classifiers.template import good_position


def good_first(data: Labelled, good: object, groupby: str, *, required: bool = True) -> Labelled:
    """Make the good outcome class 0. With None, that is a class called "good"; without one, if `required`, ask."""
    names = [str(group) for group in data.groups]
    if len(names) != 2:
        raise ValueError(
            f"A signature tells two outcomes apart, and obs[{groupby!r}] has {len(names)}: {listed(names)}. "
            "Choose two with groups=, or merge some."
        )
    if good is None:
        named = [name.strip().lower() == "good" for name in names]
        if required and sum(named) != 1:
            raise ValueError(
                f"Say with good= which class of obs[{groupby!r}] is the good outcome, whose mean is the template: "
                f"{' or '.join(map(repr, data.groups.tolist()))}."
            )
        second = named == [False, True]
    else:
        second = good_position(good, data.groups) == 1
    if not second:
        return data
    return replace(data, groups=data.groups[::-1].copy(), labels=np.where(data.labels < 0, -1, 1 - data.labels))
