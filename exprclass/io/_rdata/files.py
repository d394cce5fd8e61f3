"""R's own files, without R."""

import bz2
import io
import lzma
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData
from isal import igzip, isal_zlib

from ..._core.logging import logger
from ..._eset.bioconductor.containers import anndata_to_container, is_container, usual_class
from ..._eset.format.serialize import serialize
from ..._eset.format.unserialize import unserialize, unserialize_workspace
from ..._eset.rvalue import NotCarriedError, RValue
from .._strays import Claims
from .objects import flattened, objects_to_anndata
from .tables import Table

# R's extensions do not tell how a file is compressed.
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": igzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_ZSTD = b"\x28\xb5"


def read_rdata(
    path: Path,
    name: str | None = None,
    *,
    assay: str | None = None,
    samples: str | None = None,
    annotations: Sequence[str] = (),
    values: Sequence[str] = (),
    known: Collection[str] = (),
) -> AnnData:
    """Read the expression data in an .rds, .rda or .RData file; ``name`` chooses among several."""
    with _naming(path):
        return objects_to_anndata(
            _objects(path, name), name, assay=assay, samples=samples, claims=Claims(annotations, values, known)
        )


def read_r_sheets(path: Path) -> list[pd.DataFrame]:
    """Read the data frames of a file or, without any, its named vectors. Rows without names count from 0."""
    with _naming(path):
        tables = [table for item in flattened(_objects(path)) if (table := Table.of(*item))]
        frames = [table for table in tables if table.frame is not None]
        sheets = frames or [table for table in tables if table.own_names and table.value.kind != "S4"]
        if not sheets:
            raise ValueError("For obs= it must hold a data frame, or a vector that is named by sample.")
        return [table.described for table in sheets]


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Cannot read {path}. {error}") from error
    except NotCarriedError as error:
        raise ValueError(f"Cannot read {path}: {error}. Apply as.matrix() to it in R.") from error
    except (AttributeError, LookupError, TypeError) as error:
        # A KeyError with a sentence for its message tells the user of a wrong assay or column.
        if isinstance(error, KeyError) and ". " in str(error):
            raise
        raise ValueError(f"Cannot read {path}. Its object is damaged ({error!r}).") from error


def write_rds(adata: AnnData, path: Path, r_class: str | None = None) -> None:
    """Write an ExpressionSet or a SummarizedExperiment for ``readRDS``."""
    value = anndata_to_container(adata, r_class or usual_class(adata))
    with path.open("wb") as file, igzip.IGzipFile("", "wb", fileobj=file, mtime=0) as stream:
        serialize(value, stream)  # type: ignore[arg-type]


def _objects(path: Path, name: str | None = None) -> dict[str, RValue]:
    """List what a file holds. An object past a limit is passed over, unless it may be the one that is wanted."""
    with path.open("rb") as file:
        magic = file.peek(2)[:2]
        if magic == _ZSTD:
            raise ValueError('It is compressed with zstd. Save it again in R with compress = "gzip".')
        stream = io.BufferedReader(_OPENERS[magic](file)) if magic in _OPENERS else file
        try:
            if stream.peek(2).startswith(b"RD"):
                stream.readline(6)
                objects, refused = unserialize_workspace(stream)
            else:
                objects, refused = {"": unserialize(stream)}, {}
            # The checksum is only compared at the end.
            stream.read(1)
        except (EOFError, OSError, lzma.LZMAError, isal_zlib.error) as error:
            raise ValueError(f"It is truncated or damaged ({error}).") from error
    for label, (value, reason) in refused.items():
        wanted = is_container(value) or not objects if name is None else name.partition("$")[0] == label
        if wanted:
            raise ValueError(f"Its object {label!r} is refused. {reason}")
        logger.warning("read: %r is passed over. %s", label, reason)
    return objects
