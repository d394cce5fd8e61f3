"""The package's shape: no import circles, and other libraries' private names only where they are accounted for."""

import ast
import re
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest
from anndata import AnnData

import exprclass as ec

ROOT = Path(ec.__file__).parent
SOURCES = {path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8") for path in ROOT.rglob("*.py")}
PRIVATE_USES = {
    r"\b_nrt\b": {"_core/compiled.py"},
    r"numba\.core|llvmlite|@intrinsic": {"_core/kernel/weighted_sums.py"},
    r"\._inplace_subset": {"_store/preprocess.py"},
}


def module_name(path):
    return "exprclass." + path.removesuffix(".py").replace("/", ".")


def imports(path, source):
    """Yield every dotted name that is imported, also inside functions and under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parts = module_name(path).split(".")[: -node.level] if node.level else []
            parts += [node.module] if node.module else []
            yield from (".".join([*parts, alias.name]) for alias in node.names)


def circle(sources):
    graph = {
        module_name(path).removesuffix(".__init__"): set(imports(path, source)) for path, source in sources.items()
    }
    modules = {
        module: {name if name in graph else name.rpartition(".")[0] for name in names} - {module}
        for module, names in graph.items()
    }
    try:
        TopologicalSorter(modules).prepare()
    except CycleError as error:
        return error.args[1]
    return []


def test_no_modules_import_each_other_in_a_circle():
    assert circle(SOURCES) == []


def test_a_circle_is_found_under_type_checking_and_inside_a_function():
    sources = {
        "models/a.py": "if TYPE_CHECKING:\n from .sub.b import B",
        "models/sub/b.py": "def f():\n from .. import a",
    }
    assert set(circle(sources)) == {"exprclass.models.a", "exprclass.models.sub.b"}


def test_nothing_private_is_imported_from_another_library():
    private = [
        (path, name)
        for path, source in SOURCES.items()
        for name in imports(path, source)
        if not name.startswith(("exprclass", "_typeshed")) and re.search(r"(^|\.)_[a-z]", name, re.IGNORECASE)
    ]
    assert private == []


@pytest.mark.parametrize("pattern", PRIVATE_USES)
def test_each_private_use_stays_in_its_place(pattern):
    assert {path for path, source in SOURCES.items() if re.search(pattern, source)} == PRIVATE_USES[pattern]


def test_numba_still_has_the_private_names_that_the_kernel_uses():
    from numba.core import cgutils
    from numba.core.cpu import CPUTargetOptions

    used = set(re.findall(r"cgutils\.(\w+)", SOURCES["_core/kernel/weighted_sums.py"]))
    gone = sorted(name for name in used if not hasattr(cgutils, name))
    assert used
    assert not gone, f"numba.core.cgutils has lost {gone}: mend the intrinsic in _core/kernel/weighted_sums.py."
    assert hasattr(CPUTargetOptions, "_nrt"), "numba has dropped the option _nrt: take it out of _core/compiled.py."


def test_anndata_can_still_subset_genes_in_place():
    assert hasattr(AnnData, "_inplace_subset_var"), "AnnData has renamed this: mend _store/preprocess.py."
