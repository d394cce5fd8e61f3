"""Every public function follows the same conventions, and its example runs."""

import doctest
import inspect
import re
import subprocess
import sys

import pytest

import exprclass as ec
from tests.benchmarks.calls import CALLS

PUBLIC = {
    f"{module}.{name}": getattr(getattr(ec, module), name)
    for module in ("pp", "tl", "get", "pl", "io", "datasets", "models", "r")
    for name in getattr(ec, module).__all__
    if name not in ("converter", "load_ipython_extension")  # these two start R
}
PUBLIC["report"] = ec.report
METHODS = {
    f"{name}.{method}": getattr(item, method)
    for name, item in PUBLIC.items()
    if inspect.isclass(item)
    for method in vars(item)
    if not method.startswith("_")
    and ">>>" in (inspect.getdoc(getattr(item, method)) or "")
    and callable(getattr(item, method))
}
FUNCTIONS = {name: item for name, item in PUBLIC.items() if inspect.isfunction(item)}
TOOLS = [name for name in FUNCTIONS if name.startswith(("tl.", "pp."))]

BASE_CLASSES = ["models.Classifier", "models.LinearForm", "models.Step"]
DEFAULTS = {"layer": None, "mask_obs": None, "mask_var": None, "n_jobs": None, "copy": False, "train": None, "ax": None}
OTHER_NAMES = {
    "rng": {"seed", "random_state"},
    "n_perms": {"n_permutations", "permutations", "n_perm"},
    "n_resamples": {"n_draws", "n_bootstraps", "n_boot"},
    "n_genes": {"n_top", "n_features", "top_n"},
    "groupby": {"labels", "label_key", "group_by"},
    "batch": {"batch_key"},
    "copy": {"inplace"},
    "n_jobs": {"n_threads", "threads", "workers"},
    "min_strength": {"threshold"},
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_one_name_for_one_idea(name):
    parameters = inspect.signature(FUNCTIONS[name]).parameters
    assert not {other for others in OTHER_NAMES.values() for other in others} & set(parameters)
    for shared, default in DEFAULTS.items():
        if shared in parameters:
            assert (parameters[shared].default, parameters[shared].kind) == (default, inspect.Parameter.KEYWORD_ONLY)
    if name.startswith(("pp.", "tl.", "get.", "pl.")):
        assert next(iter(parameters)) == "adata"


@pytest.mark.parametrize("name", TOOLS)
def test_tools_can_copy_and_name_the_slots_that_they_write(name):
    parameters = inspect.signature(FUNCTIONS[name]).parameters
    assert "copy" in parameters or name == "pp.collapse_probes"
    assert re.search(r"``(X|obs|var|uns)\b", FUNCTIONS[name].__doc__.partition("Returns\n")[2])
    if name.startswith("tl."):
        assert parameters["key_added"].default in (name[3:], None)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_parameter_is_described(name):
    headings = re.findall(r"^(\S.*)\n {4}", inspect.getdoc(FUNCTIONS[name]), re.M)
    described = {word for heading in headings for word in re.findall(r"\w+", heading)}
    assert set(inspect.signature(FUNCTIONS[name]).parameters) <= described


@pytest.mark.parametrize("name", PUBLIC | METHODS)
def test_the_example_runs(name, request, tmp_path, monkeypatch):
    text = inspect.cleandoc((PUBLIC | METHODS)[name].__doc__)
    if name.startswith("r."):
        request.getfixturevalue("live_r")
    if re.search(r"datasets\.(?!simulate|golub_initial)\w+\(", text):
        request.getfixturevalue("studies")
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(text.replace("# doctest: +SKIP", ""), {"ec": ec}, name, None, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS).run(example)
    assert outcome.attempted
    assert not outcome.failed


def test_importing_loads_nothing_heavy():
    code = "import sys, exprclass; print(*{'sklearn', 'numba', 'matplotlib', 'rpy2', 'xarray'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_every_public_call_has_a_benchmark():
    timed = " ".join(call if isinstance(call, str) else call[1] for call in CALLS)
    assert [name for name in PUBLIC if not re.search(rf"\b{name}\b", timed)] == BASE_CLASSES
