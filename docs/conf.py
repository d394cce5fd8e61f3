"""Sphinx configuration."""

import os
import shutil
from pathlib import Path

import exprclass

project = "exprclass"
author = "the exprclass developers"
project_copyright = f"2027, {author}"
release = exprclass.__version__

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
default_role = "literal"
html_theme = "furo"
html_title = project

autodoc_typehints = "none"
napoleon_use_rtype = False
napoleon_use_ivar = True
napoleon_custom_sections = [("Returns", "notes_style")]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "auto"
nb_execution_raise_on_error = True
nb_execution_in_temp = True
nb_execution_timeout = 600
nb_merge_streams = True
# The vignettes' kernels inherit this, which keeps progress bars out of the pages.
os.environ["TQDM_DISABLE"] = "1"

STARTS_R = ("converter", "load_ipython_extension")
HERE = Path(__file__).parent


def _write_api() -> None:
    """List every public name, so that the reference cannot miss one."""
    lines = ["API reference", "=============", "", "``import exprclass as ec``", ""]
    for name in ("io", "pp", "tl", "get", "pl", "models", "datasets", "r"):
        module = getattr(exprclass, name)
        lines += [f"ec.{name}", "-" * (len(name) + 3), "", f".. module:: exprclass.{name}", ""]
        lines += [module.__doc__.splitlines()[0], "", ".. autosummary::", "   :toctree: api", "   :nosignatures:", ""]
        lines += [f"   {item}" for item in module.__all__ if item not in STARTS_R] + [""]
    lines += [
        "``ec.read``, ``ec.write`` and ``ec.Recipe`` are the same objects as those in ``ec.io`` and ``ec.models``."
    ]
    (HERE / "generated" / "api.rst").write_text("\n".join(lines) + "\n")


# Sphinx reads only what lies under this folder.
shutil.copytree(HERE.parent / "vignettes", HERE / "vignettes", dirs_exist_ok=True)
(HERE / "generated").mkdir(exist_ok=True)
_write_api()
