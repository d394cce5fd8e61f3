"""Clinical rules for the risk of early breast cancer.

Each rule takes floats without gaps (diameters in mm, 1 for yes), and gives the codes of a Categorical.
"""

from collections.abc import Callable

import numpy as np

LOW, HIGH, UNRATED = 0, 1, -1


def nih(diameter: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Apply the NIH consensus of 2000."""
    return np.where((nodes == 0) & (diameter <= 10), LOW, HIGH)


def st_gallen(
    diameter: np.ndarray, nodes: np.ndarray, grade: np.ndarray, receptors: np.ndarray, age: np.ndarray
) -> np.ndarray:
    """Apply the St Gallen consensus of 2001. `receptors` is 1 for a tumour that is ER- or PR-positive."""
    return np.where((nodes == 0) & (receptors == 1) & (grade == 1) & (diameter <= 20) & (age >= 35), LOW, HIGH)


def mindact(diameter: np.ndarray, nodes: np.ndarray, grade: np.ndarray, er: np.ndarray, her2: np.ndarray) -> np.ndarray:
    """Apply MINDACT's rule for ER-positive, HER2-negative tumours with up to three positive nodes."""
    low = np.where(
        nodes == 0, diameter <= np.choose(grade.astype(int) - 1, [30, 20, 10]), (grade == 1) & (diameter <= 20)
    )
    return np.where((er == 1) & (her2 == 0) & (nodes <= 3), np.where(low, LOW, HIGH), UNRATED)


RULES: dict[str, Callable[..., np.ndarray]] = {"nih": nih, "st_gallen": st_gallen, "mindact": mindact}
