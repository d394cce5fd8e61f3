"""Start R, or say in one message what is missing and how to get it."""

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from ._requirement import OLDEST_R, r_version, rpy2_requirements

_starting = threading.Lock()


@contextmanager
def session(package: str | None = None) -> Iterator[Any]:
    """Give the functions of bridge.R, with the Bioconductor `package` loaded. Other threads wait their turn."""
    with _starting:
        bridge = _start()
    from rpy2.rinterface_lib.openrlib import rlock

    with rlock:
        if package and not bridge["has_package"](package)[0]:
            install = f'if (!require("BiocManager")) install.packages("BiocManager"); BiocManager::install("{package}")'
            if shutil.which("apt-get"):
                install += f"\nor, for Debian's or Ubuntu's R:\n    sudo apt-get install r-bioc-{package.lower()}"
            raise ImportError(
                f"R cannot load the Bioconductor package {package}. Install it by running this in R:\n    {install}"
            )
        yield bridge


@cache
def _start() -> Any:
    if importlib.util.find_spec("rpy2") is None:
        raise ImportError(_diagnosis(None))
    if "rpy2.rinterface" not in sys.modules:
        _rehearse()
    # rpy2.robjects is avoided: it gives its default converter only to the thread that first imports it.
    try:
        from rpy2 import rinterface

        rinterface.initr()
    # What does not fit fails with OSError, ValueError, RuntimeError or one of cffi's own errors.
    except Exception as error:
        raise ImportError(_diagnosis(str(error))) from None
    return rinterface.evalr(Path(__file__).with_name("bridge.R").read_text(), envir=rinterface.baseenv)


def _rehearse() -> None:
    """Start R in another process first: an rpy2 that was built for a different R ends the process it is in."""
    done = subprocess.run(
        [sys.executable, "-c", "from rpy2 import rinterface; rinterface.initr()"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        raise ImportError(_diagnosis(done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"))


def _diagnosis(error: str | None) -> str:
    """Say what to do. Without an `error` from rpy2, it is not installed."""
    version = r_version()
    requirements = rpy2_requirements(version)
    without = "Without R, ec.read and ec.write still handle .rds and .RData files."
    if not requirements:
        place = f"in R_HOME ({os.environ['R_HOME']}; mend or unset it)" if os.environ.get("R_HOME") else "on the PATH"
        found = f"R {_dotted(version)} is too old" if version else f"there is none {place}"
        return (
            f"ec.r needs R {_dotted(OLDEST_R)} or later, and {found}. On Debian or Ubuntu, run:\n"
            "    sudo apt-get install r-base-dev libtirpc-dev r-bioc-biobase r-bioc-summarizedexperiment\n"
            f"Elsewhere, install it from https://cran.r-project.org, and put it on the PATH or set R_HOME. {without}"
        )
    if error and (clash := re.search(r"libstdc\+\+.* not found \(required by (.+)\)", error)):
        return (
            "This R needs a newer C++ library than the one Python has loaded, as happens with conda's R and a Python "
            "from elsewhere. Use the Python of R's own environment, or start this one after running:\n"
            f"    export LD_LIBRARY_PATH={shlex.quote(os.path.normpath(Path(clash[1]).parent))}"
        )
    # rpy2 is compiled against one R, so a cached or installed build will not do after R has changed.
    rebuild = ["--force-reinstall", "--no-cache-dir"] if error else []
    words = [sys.executable, "-m", "pip", "install", *rebuild, *requirements]
    command = " ".join(f'"{word}"' for word in words) if os.name == "nt" else shlex.join(words)
    problem = (
        f"The installed rpy2 cannot start R {_dotted(version)} ({error}). Install one that fits, then restart Python:"
        if error
        else f"ec.r needs rpy2, which is not installed. For your R {_dotted(version)}, run:"
    )
    return f"{problem}\n    {command}\nOn Debian or Ubuntu, building it needs r-base-dev and libtirpc-dev. {without}"


def _dotted(version: tuple[int, ...] | None) -> str:
    return ".".join(map(str, version or ()))
