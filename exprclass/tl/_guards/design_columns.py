"""Find the columns of ``obs`` that hold batches or patients, by their names and by the object's records."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from anndata import AnnData

from ..._core.options import as_list
from ..._store.history import preprocessing_calls

BATCH_WORDS = (
    "batch", "lab", "laboratory", "site", "center", "centre", "hospital", "institution", "plate", "protocol",
    "run", "lane", "flowcell", "slide", "platform", "instrument", "sequencer", "scanner", "kit", "operator",
    "cohort", "study", "dataset",
)  # fmt: skip
PATIENT_WORDS = (
    "patient", "donor", "subject", "individual", "participant", "person", "caseid", "animal", "mouse", "pair",
    "cellline",
)  # fmt: skip
_BEFORE = "(?:seq|sequencing|rna|rnaseq|library|lib|prep|extraction|processing|scan|array|source|collection|study|bcr)*"
_AFTER = "(?:id|ids|no|nr|num|number|name|code|barcode|label|ch1)*"
# "batch" says enough wherever it stands. "site" does not: a tumour's site is no batch.
_BATCH = re.compile(f".*batch.*|{_BEFORE}(?:{'|'.join(BATCH_WORDS)}){_AFTER}[0-9]?")
_PATIENT = re.compile(f"{_BEFORE}(?:{'|'.join(PATIENT_WORDS)}){_AFTER}|(?:pat|pt|subj|p)id")
_CORRECTING_STEPS = ("ComBat", "InSampleComBat", "BatchCenter")


class Correction(NamedTuple):
    """A batch correction that is on record."""

    layer: str | None
    batch: str
    covariates: tuple[str, ...]


def batch_names(adata: AnnData) -> list[str]:
    """Name the columns that hold batches: by their names, or because a correction was given them."""
    corrected = {correction.batch for correction in corrections(adata)}
    return [name for name in adata.obs.columns if name in corrected or _is_named(name, _BATCH)]


def patient_names(adata: AnnData) -> list[str]:
    """Name the columns whose names say that they hold patients."""
    return [name for name in adata.obs.columns if _is_named(name, _PATIENT)]


def corrections(adata: AnnData) -> Iterator[Correction]:
    """Yield the batch corrections that ``pp`` functions have made, in any layer."""
    for call in preprocessing_calls(adata):
        steps = [step["description"] for step in call.get("steps", ()) if isinstance(step["description"], Mapping)]
        settings = [step["params"] for step in steps if step["class"] in _CORRECTING_STEPS]
        for params in [call["params"]] if call["function"] in ("pp.combat", "pp.center_batches") else settings:
            covariates = tuple(as_list(params.get("covariates") or None))
            yield Correction(call["params"].get("layer"), params.get("batch", "batch"), covariates)


def _is_named(name: object, pattern: re.Pattern[str]) -> bool:
    return isinstance(name, str) and pattern.fullmatch(re.sub("[^a-z0-9]", "", name.lower())) is not None
