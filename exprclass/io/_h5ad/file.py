"""The archive: an AnnData or a model in an h5ad file that any reader of the format can open."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import anndata
import h5py
from anndata import AnnData

from ..._store.encoding import FORMAT, FORMAT_KEY, check_format, decode, encode
from ..._store.identity.portable import portable_uns
from .._hdf5 import naming_damage, open_hdf5, require_room
from .checksum import add_checksum, check_damage
from .elements import restored, simplified

if TYPE_CHECKING:
    from ...models import Predictor

MODEL_KEY = "exprclass_model"
# An attribute of the file, not part of uns: a tool that rewrites the data drops the notes, so they never go stale.
_NOTES = "exprclass_types"
_SLOTS = ("obs", "var", "obsm", "varm", "obsp", "varp")


def write_h5ad(adata: AnnData, path: Path, compression: str | None = None) -> None:
    """Store an AnnData without changing it."""
    slots = {slot: getattr(adata, slot) for slot in _SLOTS}
    slots["layers"] = {name: adata.layers[name] for name in adata.layers if name is not None}
    slots["uns"] = portable_uns(adata)
    if adata.raw is not None:
        slots["raw"] = {"X": adata.raw.X, "var": adata.raw.var, "varm": adata.raw.varm}  # type: ignore[arg-type]
    stored, notes = simplified(slots)
    if adata.X is not None:
        stored["X"] = adata.X
    with h5py.File(path, "w") as file:
        for slot, element in stored.items():
            anndata.io.write_elem(
                file, slot, element, dataset_kwargs={"compression": compression} if compression else {}
            )
        if "raw" in stored:
            file["raw"].attrs.update({"encoding-type": "raw", "encoding-version": "0.1.0"})
        file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
        file.attrs[_NOTES] = json.dumps({FORMAT_KEY: FORMAT, **notes})
    add_checksum(path)


def write_model(model: "Predictor", path: Path, compression: str | None = None) -> None:
    """Store a model alone."""
    write_h5ad(AnnData(uns={MODEL_KEY: encode(model.to_dataset())}), path, compression)


def read_h5ad(path: Path, backed: Literal["r", "r+"] | None = None) -> "AnnData | Predictor":
    """Open an h5ad file, and give its columns the types they had."""
    check_damage(path)
    with open_hdf5(path) as file:
        with naming_damage(path):
            has_obs, notes = "obs" in file, json.loads(file.attrs.get(_NOTES, "{}"))
        if not has_obs:
            raise ValueError(f"{path.name} is an HDF5 file, but holds no AnnData.")
        require_room(file, "Open it with backed='r'.", on_disk=("/X", "/raw/X") if backed else ())
    if notes:
        check_format(notes)
    with naming_damage(path):
        adata = anndata.read_h5ad(path, backed=backed)
        restored(adata, notes)
    if adata.shape == (0, 0) and MODEL_KEY in adata.uns:
        from ...models import Predictor

        return Predictor.from_dataset(decode(adata.uns[MODEL_KEY]))
    return adata
