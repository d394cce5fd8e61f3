"""ExpressionSets in R's own files, without R."""

import bz2
import io
import lzma
from pathlib import Path
from typing import Any

from anndata import AnnData
from isal import igzip, isal_zlib

from .._core.messages import listed
from .._eset.expression_set import anndata_to_eset, eset_to_anndata, is_eset
from .._eset.rvalue import RValue
from .._eset.serialize import serialize
from .._eset.unserialize import unserialize

# R's extensions do not tell how a file is compressed.
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": igzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_ZSTD = b"\x28\xb5"


def read_rdata(path: Path, name: str | None = None) -> AnnData:
    """Read the ExpressionSet in an .rds, .rda or .RData file; ``name`` chooses among several."""
    try:
        objects = _objects(path)
        return eset_to_anndata(objects[_choose(objects, name)])
    except ValueError as error:
        raise ValueError(f"Cannot read {path}. {error}") from error
    except (AttributeError, LookupError, TypeError) as error:
        raise ValueError(f"Cannot read {path}. Its ExpressionSet is damaged ({error!r}).") from error


def write_rds(adata: AnnData, path: Path) -> None:
    """Write an ExpressionSet for ``readRDS``."""
    eset = anndata_to_eset(adata)
    with path.open("wb") as file, igzip.IGzipFile("", "wb", fileobj=file, mtime=0) as stream:
        serialize(eset, stream)  # type: ignore[arg-type]


def _objects(path: Path) -> dict[str, RValue]:
    """List what a file holds. Elements of lists count too: GEOquery's ``getGEO`` gives a list of ExpressionSets."""
    with path.open("rb") as file:
        magic = file.peek(2)[:2]
        if magic == _ZSTD:
            raise ValueError('It is compressed with zstd. Save it again in R with compress = "gzip".')
        stream = io.BufferedReader(_OPENERS[magic](file)) if magic in _OPENERS else file
        try:
            if workspace := stream.peek(2).startswith(b"RD"):
                stream.readline(6)
            top = unserialize(stream)
            # The checksum is only compared at the end.
            stream.read(1)
        except (EOFError, OSError, lzma.LZMAError, isal_zlib.error) as error:
            raise ValueError(f"It is truncated or damaged ({error}).") from error
    objects = top.entries() if workspace else {"": top}
    for label, value in list(objects.items()):
        if value.kind == "list":
            names = value.attr("names")
            for i, element in enumerate(value.data):
                if is_eset(element):
                    inner = names[i] if names and names[i] else str(i + 1)
                    objects[f"{label}${inner}" if label else inner] = element
    return objects


def _choose(objects: dict[str, RValue], name: str | None) -> str:
    esets = [label for label, value in objects.items() if is_eset(value)]
    if name in esets:
        return name
    if not esets:
        held = [f"{label} ({(value.attr('class') or [value.kind])[0]})".strip() for label, value in objects.items()]
        raise ValueError(
            f"It holds no ExpressionSet, only {listed(held)}. Make one in R with Biobase::ExpressionSet(), or pass a "
            "SummarizedExperiment to ec.r.from_summarized_experiment."
        )
    if name is None and len(esets) == 1:
        return esets[0]
    if esets == [""]:
        raise ValueError(f"It holds one ExpressionSet, which has no name. Leave out name={name!r}.")
    problem = "It holds several ExpressionSets" if name is None else f"It holds no ExpressionSet named {name!r}"
    raise ValueError(f"{problem}. Choose with name=, among {esets}.")
