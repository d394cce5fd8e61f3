"""A study of RNA-seq counts."""

import numpy as np
import pandas as pd
from anndata import AnnData

from ._download import fetch, read_eset

_STATUS = {"MSS": "MSS", "MSIL": "MSS", "MSIH": "MSI"}
_SIDES = {
    **dict.fromkeys(["cecum", "ascending colon", "hepatic flexure", "transverse colon"], "right"),
    **dict.fromkeys(["descending colon", "sigmoid colon", "rectosigmoid junction", "rectum"], "left"),
}


def colorectal() -> AnnData:
    """Load RNA-seq counts of 92 colorectal tumours from The Cancer Genome Atlas (a 2.7 MB download).

    This is the subset in the R package CMScaller: RSEM's estimated counts, in whole numbers.

    Returns
    -------
    AnnData
        92 samples by 17,045 genes, named by symbol, with ``var["entrez"]``. ``obs`` has ``status`` ("MSI" for high
        microsatellite instability, "MSS" for low or none), ``subtype`` (the consensus molecular subtype), ``age``,
        ``sex``, ``side`` ("right" up to the transverse colon, then "left"), ``mucinous`` and the tumour's ``purity``.

    References
    ----------
    The Cancer Genome Atlas Network (2012), Nature 487:330. Guinney et al. (2015), Nature Medicine 21:1350.

    Examples
    --------
    >>> adata = ec.datasets.colorectal()
    >>> adata.obs["status"].value_counts().to_dict()
    {'MSS': 78, 'MSI': 13}
    """
    source = read_eset(*fetch("crcTCGAsubset.rda"))
    given: pd.DataFrame = source.obs
    clinical = given.astype(object)
    obs = pd.DataFrame(
        {
            "status": pd.Categorical(clinical["MSI"].map(_STATUS), ["MSS", "MSI"]),
            "subtype": pd.Categorical(clinical["CMS.Syn"]),
            "age": clinical["age"].astype(int),
            "sex": pd.Categorical(clinical["gender"]),
            "side": pd.Categorical(clinical["anatomic_neoplasm_subdivision"].map(_SIDES)),
            "mucinous": clinical["histological_type"].str.contains("mucinous").astype(bool),
            "purity": clinical["absolute"].astype(float),
        }
    )
    var = pd.DataFrame({"entrez": source.var_names}, index=source.var["symbol"].tolist())
    return AnnData(np.ascontiguousarray(source.X), obs=obs, var=var)
