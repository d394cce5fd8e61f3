"""What was stored keeps opening, whole: in later releases, and under every supported anndata."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import exprclass as ec
from tests.fixtures import make

FIXTURES = Path(make.__file__).parent
RELEASES = sorted(path.parent for path in FIXTURES.glob("*/contents.json"))
NOT_FROM_FORMAT_1 = {"som_profiles", "sample_votes", "confusion", "call_rate"}
NOT_FROM_FORMAT_1 |= {"calibration", "compare", "discover", "qc", "volcano"}


def check(folder):
    adata = ec.read(folder / "results.h5ad.gz")
    expected, found = json.loads((folder / "contents.json").read_text()), make.contents(adata)
    for key, variables in expected.items():
        np.testing.assert_equal({name: found[key][name] for name in variables}, variables, err_msg=key)
    assert adata.obs["seen"].iloc[1] == pd.Timestamp("2001-02-04")
    assert adata.obs["remark"].isna().tolist() == [True] + [False] * 29
    new = adata[~adata.obs["train"]].copy()
    for key in (key for key in make.MODELS if key in expected):
        for model in (ec.read(folder / f"{key}.h5ad.gz"), ec.get.model(adata, key)):
            ec.tl.predict(new, model, layer="counts" if key == "counts" else None, skip_checks=True, key_added="again")
            np.testing.assert_allclose(new.obs["again_strength"], ec.get.result(new, key)["strength"], err_msg=key)
    return adata


@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_what_every_release_stored_opens(folder):
    check(folder)


def test_the_next_fixture_will_have_every_kind_of_result():
    assert {f"tl.{name}" for name in ec.tl.__all__} <= set(ec.get.history(make.analysed())["function"])


@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
@pytest.mark.parametrize("name", sorted(set(ec.pl.__all__) - NOT_FROM_FORMAT_1))
def test_stored_results_can_be_drawn(name, folder):
    figure = getattr(ec.pl, name)(ec.read(folder / "results.h5ad.gz")).figure
    assert any(ax.has_data() for ax in figure.axes)


def test_files_cross_between_installations(tmp_path):
    """EXPRCLASS_OTHER_PYTHON names a Python with another anndata; by default, this one in a new process."""
    make.write(tmp_path / "ours")
    code = (
        "import sys, pathlib; from tests.test_stored_data import check, make; folder = pathlib.Path(sys.argv[1]); "
        "check(folder / 'ours'); make.write(folder / 'theirs')"
    )
    python = os.environ.get("EXPRCLASS_OTHER_PYTHON", sys.executable)
    done = subprocess.run([python, "-c", code, tmp_path], cwd=FIXTURES.parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    check(tmp_path / "theirs")
