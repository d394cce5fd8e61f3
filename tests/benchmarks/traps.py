"""False findings under default settings: `python -m tests.benchmarks.traps [--sets N] [WORD ...]`.

A module `traps_<area>.py` lists `TRAPS`: each a description, and a function of a seed and of whether to plant a
signal. It simulates one study, runs the default call and gives its p-value: NaN where that is withheld.
"""

import argparse
import importlib
import logging
import warnings
from pathlib import Path

import numpy as np

MOST_FALSE, LEAST_FOUND = 0.08, 0.5


def traps():
    for path in sorted(Path(__file__).parent.glob("traps_*.py")):
        yield from importlib.import_module(f"{__package__}.{path.stem}").TRAPS


def share_found(study, n_sets, signal):
    return np.mean([study(seed, signal) <= 0.05 for seed in range(n_sets)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the rows whose description has one of these")
    parser.add_argument("--sets", type=int, default=400, help="null sets; a tenth as many have a signal")
    arguments = parser.parse_args()
    logging.getLogger("exprclass").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    print("| Situation | Null sets with p ≤ 0.05 | Planted signal found |\n|---|--:|--:|")
    for description, study in traps():
        if not arguments.words or any(word in description for word in arguments.words):
            false = share_found(study, arguments.sets, signal=False)
            found = share_found(study, max(1, arguments.sets // 10), signal=True)
            missed = " (missed)" if false > MOST_FALSE or found < LEAST_FOUND else ""
            print(f"| {description}{missed} | {false:.1%} | {found:.0%} |", flush=True)


if __name__ == "__main__":
    main()
