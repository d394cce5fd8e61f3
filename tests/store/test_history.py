import hashlib
from operator import attrgetter

import numpy as np
import pandas as pd
import xarray as xr

import exprclass as ec


def repeated(history):
    adata = None
    for call in history.itertuples():
        if call.function == "read":
            adata = ec.read(**call.params)
        else:
            attrgetter(call.function)(ec)(adata, **call.params)
            yield adata


def test_the_history_names_each_file_with_its_checksum(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = ec.datasets.simulate(12, 50)
    ec.write(source, "a.gct", version="1.2")
    ec.write(source, "a.cls", groupby="group")
    adata = ec.read("a.gct", obs="a.cls")
    digests = {str(path): hashlib.sha256(path.read_bytes()).hexdigest() for path in tmp_path.iterdir()}
    assert ec.get.history(adata)[["function", "files"]].to_numpy().tolist() == [["read", digests]]
    ec.write(adata, "a.h5ad")
    back = ec.read("a.h5ad")
    pd.testing.assert_frame_equal(ec.get.history(back), ec.get.history(adata))
    ec.tl.s2n(back, "class")
    assert ec.get.history(back)["function"].tolist() == ["read", "read", "tl.s2n"]
    assert list(ec.get.history(back)["files"][1]) == [str(tmp_path / "a.h5ad")]


def test_every_row_can_be_repeated_from_a_file(tmp_path):
    whole = ec.datasets.simulate(60, 240, effect=2)
    genes = pd.Series([f"G{number // 2}" for number in range(240)], whole.var_names)
    old = ec.pp.collapse_probes(whole[::3], genes, copy=True)
    for key, size in (("few", 4), ("many", 20)):
        ec.tl.vote(old, "group", size, n_perms=0, key_added=key)
    ec.write(whole[1::3], tmp_path / "new.h5ad")
    adata, states = ec.read(tmp_path / "new.h5ad"), []
    reference = ec.pp.collapse_probes(whole[2::3], genes, copy=True)
    chosen = pd.Series(np.arange(20) > 3, adata.obs_names).iloc[::-1]
    for step in (
        lambda: ec.pp.collapse_probes(adata, genes.rename("gene").reset_index()),
        lambda: ec.tl.predict(adata, ec.get.model(old, "few")),
        lambda: ec.tl.predict(adata, ec.get.model(old, "few"), mask_obs=chosen),
        lambda: ec.tl.predict(adata, ec.get.model(old, "many"), reference=reference),
        lambda: ec.tl.predict(adata, ec.get.model(old, "many"), reference=chosen),
        lambda: ec.pp.rename(adata, obs_names=range(20), var_names=adata.var_names.str.lower()),
    ):
        step()
        states.append(adata.copy())
    for name in ("done.h5ad", "done.rds"):
        ec.write(adata, tmp_path / name)
        for again, state in zip(repeated(ec.get.history(ec.read(tmp_path / name))), states, strict=True):
            pd.testing.assert_frame_equal(again.to_df(), state.to_df())
            if "predict" in state.uns:
                xr.testing.assert_allclose(ec.get.result(again, "predict"), ec.get.result(state, "predict"))
