"""The descriptions of parameters that many functions share."""

import inspect
import re
from collections.abc import Callable
from textwrap import indent
from typing import Any, TypeVar

from .._core.parallel import spares_blas_threads
from .._core.whole_numbers import accepts_whole_floats

Function = TypeVar("Function", bound=Callable[..., Any])

PARAMETERS = {
    "adata": "Samples in rows, genes in columns.",
    "groupby": "The column of ``obs`` that holds the classes.",
    "groups": "Use only these classes, in this order.",
    "layer": "Use this layer instead of ``X``.",
    "mask_obs": "Use only these samples: a boolean column of ``obs``, or a boolean array.",
    "mask_var": "Use only these genes: a boolean column of ``var``, or a boolean array.",
    "recipe": (
        'Preprocessing for this call alone: ``"golub1999"``, ``"counts"`` or a :class:`~exprclass.Recipe`.\n'
        "A predictor fits it again inside each fold. The object keeps its values."
    ),
    "train": "The training samples: a boolean column of ``obs``, or a boolean array. By default all with a label.",
    "cv": (
        '``"auto"``, ``"loo"``, a number of stratified folds, or any scikit-learn splitter. None only fits.\n'
        '``"auto"`` is leave-one-out up to 200 samples, and otherwise 10-fold; for ridge and centroids always 10-fold.'
    ),
    "allow_leak": (
        "Go on although the object's records show that the classes have leaked into its genes or values.\n"
        "The result then says that its metrics are optimistic."
    ),
    "fixed_genes": (
        "State that the genes were fixed before these samples' outcomes were seen, as a published panel is.\n"
        "Otherwise genes that look picked by the outcome get no p-value."
    ),
    "cv_groups": (
        'A column of ``obs``, such as the patient or the lab, whose samples stay together in one fold. ``"auto"``\n'
        "takes a patient-like column, and near-identical samples; None takes neither."
    ),
    "n_repeats": "Repeat stratified folds this many times, and average each sample's decision values.",
    "strata": (
        'A column of ``obs`` within whose levels the labels are permuted. ``"auto"`` takes the batch-like columns\n'
        "that follow the classes; None takes none."
    ),
    "n_perms": (
        'The label permutations behind the verdict. ``"auto"`` takes 100 where that is cheap, and otherwise stops\n'
        "once the answer is plain."
    ),
    "prevalence": (
        "The share of each class among those to be tested, by name, for the probabilities. One class may be left\n"
        "out. By default the shares of the training samples. Calls do not depend on it."
    ),
    "statistic": '``"s2n"``, Welch\'s ``"t"``, or Pearson\'s ``"correlation"`` with membership of the class.',
    "center": 'Compare the classes\' ``"mean"`` or ``"median"``. The median needs the matrix in memory.',
    "min_sd": "A floor under each class's SD.",
    "min_relative_sd": "The same, as a share of the class's absolute mean. GSEA's 0.2 suits linear values only.",
    "min_strength": "A sample whose strength is below this gets no call.",
    "key": "The name under which the result is stored.",
    "key_added": "The name under which to store the result.",
    "rng": "A seed or a NumPy generator. With None, a seed is drawn; the history records it.",
    "n_jobs": (
        "The number of threads; the result is the same for any. None uses the active ``dask.distributed``\n"
        "client if there is one, and otherwise all cores."
    ),
    "copy": "Return a changed copy, and leave `adata` as it is.",
    "ax": "Draw into these axes.",
    "show": "Call ``plt.show()`` after drawing. The axes or figure are returned either way.",
    "show_names": (
        "Write the samples' names. By default up to 80 samples are named, without the parts of long names\n"
        "that are not needed to tell them apart."
    ),
}
_SECTION = re.compile(r"^Parameters\n-+\n(.*?)(?=^\w[\w ]*\n-{3,}\n|\Z)", re.M | re.S)
_NEXT_SECTION = re.compile(r"^(?=\w[\w ]*\n-{3,}\n)|\Z", re.M)


def documented(function: Function) -> Function:
    """Complete the Parameters section, in the order of the signature. What the docstring says itself stands."""
    text = inspect.cleandoc(function.__doc__ or "") + "\n\n"
    found = _SECTION.search(text) or _NEXT_SECTION.search(text)
    assert found
    own = re.findall(r"^(\S.*)\n((?:(?: .*)?\n)*)", found[1], re.M) if found.groups() else []
    entries = {name.strip(" *"): f"{names}\n{body.rstrip()}" for names, body in own for name in names.split(",")}
    shared = {name: f"{name}\n{indent(body, '    ')}" for name, body in PARAMETERS.items()}
    lines = dict.fromkeys(entries.get(name, shared.get(name)) for name in inspect.signature(function).parameters)
    section = "Parameters\n----------\n" + "\n".join(filter(None, lines)) + "\n\n"
    function.__doc__ = (text[: found.start()] + section + text[found.end() :]).rstrip()
    return accepts_whole_floats(spares_blas_threads(function) if ".tl." in function.__module__ else function)
