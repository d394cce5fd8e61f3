import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

import exprclass as ec

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")

PUBLIC_DATA = Path(os.environ.get("EXPRCLASS_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("EXPRCLASS_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"EXPRCLASS_NO_SKIPS is set, and this test skipped: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(scope="session")
def public_data():
    """The folder with studies/, cohorts/, reference/ and formats/."""
    if not PUBLIC_DATA.is_dir():
        pytest.skip("needs the public data: set EXPRCLASS_TEST_DATA")
    return PUBLIC_DATA


@pytest.fixture(scope="session")
def studies(public_data):
    """`ec.datasets`, served from the public data."""
    os.environ["EXPRCLASS_DATA"] = os.pathsep.join(str(public_data / name) for name in ("studies", "cohorts"))
    return ec.datasets


@pytest.fixture(scope="session")
def rscript():
    """Run R code in a new process: `rscript(code, *args, packages=[...])` gives what it printed."""
    if not shutil.which("Rscript"):
        pytest.skip("needs R")

    def run(code, *args, packages=()):
        load = "".join(
            f"if (!suppressMessages(require({name}, quietly = TRUE))) quit(status = 77)\n" for name in packages
        )
        done = subprocess.run(["Rscript", "-", *map(str, args)], input=load + code, capture_output=True, text=True)
        if done.returncode == 77:
            pytest.skip(f"needs the R packages {', '.join(packages)}")
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def live_r(rscript):
    """`rpy2.robjects`, with Biobase at hand."""
    rscript("", packages=["Biobase"])
    if not importlib.util.find_spec("rpy2"):
        pytest.skip("needs rpy2")
    return importlib.import_module("rpy2.robjects")
