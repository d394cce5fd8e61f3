"""Write the stored results as one web page."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.resources import files
from os import PathLike
from pathlib import Path

import jinja2
import pandas as pd
from anndata import AnnData

from .. import get, pp
from .._core.options import as_list
from .._store.docs import documented
from .._store.reading.inputs import check_adata, column
from .._store.results import result_keys
from .._version import __version__
from ..io._files import replacing
from .gaps import not_done
from .methods import methods_of
from .sections import section_of
from .tables import samples_table


@documented
def report(
    adata: AnnData,
    path: str | PathLike[str],
    *,
    title: str | None = None,
    keys: str | Sequence[str] | None = None,
    columns: str | Sequence[str] = (),
    gene_symbols: str | None = None,
    show_names: bool = True,
) -> None:
    """Write the stored results as one self-contained web page, for someone without Python.

    The verdicts and caveats come first, with what was not done. Then come each result's figures and tables, a table
    of the samples that can be sorted and searched, and a methods paragraph with citations and versions. The page needs
    no network, and prints well. It also serves for a single patient's prediction.

    Parameters
    ----------
    path
        The file to write, ending in ``.html``. An existing one is replaced once the new one is whole.
    title
        The heading of the page.
    keys
        The results to show, in this order. By default all, in the order in which they were made.
    columns
        Further columns of ``obs`` for the table of samples, which has the classes and the results' own columns.
    gene_symbols
        The column of ``var`` by which to name genes. By default one called "symbol" or the like, if there is one.
    show_names
        With False, samples are numbered instead, in the text and the figures too.

    Examples
    --------
    >>> adata = ec.datasets.simulate()
    >>> ec.tl.classify(adata, "group", rng=0)
    >>> ec.report(adata, "study.html", title="A against B")
    """
    check_adata(adata)
    if (target := Path(path).expanduser()).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"A report is a web page: give it a name such as {target.with_suffix('.html').name!r}.")
    made = get.history(adata)["key"].tolist()
    stored = sorted(result_keys(adata), key=lambda key: made.index(key) if key in made else len(made))
    if not (keys := stored if keys is None else as_list(keys)):
        raise ValueError("There is no result to report. Run a function of ec.tl first.")
    columns = as_list(columns)
    for name in columns:
        column(adata, name)
    symbols = _symbols(adata, gene_symbols)
    shown = adata if show_names else _numbered(adata)

    results = {key: get.result(shown, key) for key in keys}
    sections = [section_of(shown, key, result, symbols) for key, result in results.items()]
    page = _template().render(
        title=title or ("Prediction for one sample" if adata.n_obs == 1 else "Expression study"),
        n_samples=adata.n_obs,
        n_genes=adata.n_vars,
        date=datetime.now(UTC).date().isoformat(),
        version=__version__,
        sections=sections,
        not_done=not_done(adata, results),
        samples=samples_table(shown, results, columns),
        methods=methods_of(shown, results),
    )
    with replacing(target) as draft:
        draft.write_text(page, encoding="utf-8")


def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))


def _symbols(adata: AnnData, given: str | None) -> str | None:
    if given is not None:
        return str(column(adata, given, "var").name)
    usual = ("symbol", "genesymbol", "genesymbols", "genename", "hugosymbol", "hgncsymbol")
    return next((name for name in adata.var.columns if re.sub("[^a-z]", "", str(name).lower()) in usual), None)


def _numbered(adata: AnnData) -> AnnData:
    """Give an object with the same values and results, and other names for its samples."""
    layers = {name: values for name, values in adata.layers.items() if name is not None}
    light = AnnData(adata.X, pd.DataFrame(adata.obs).copy(), pd.DataFrame(adata.var), dict(adata.uns), layers=layers)
    pp.rename(light, obs_names=[f"sample {place + 1}" for place in range(adata.n_obs)])
    return light
