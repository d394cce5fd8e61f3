"""The breast cancer studies of van 't Veer et al. and van de Vijver et al., both 2002."""

import zipfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData

from ._download import fetch, read_eset, read_objects

if TYPE_CHECKING:
    from ..models._predictor.predictor import Predictor

_PROGNOSES = ["good", "poor"]
_MOSTLY_MISSING_SAMPLE = "54"
_CUTOFF = 0.4
_FIRST_STUDY_CUTOFF = 0.55


def vantveer() -> AnnData:
    """Load the 117 breast tumours of van 't Veer et al. 2002 (a 9.6 MB download).

    The values are log10 ratios against a pool of tumours. Some are missing in every sample: 293 probes have no
    value in the training set, and sample "54" lacks 10,896.

    Returns
    -------
    AnnData
        117 samples, named by the paper's numbers, by 24,481 probes. ``obs`` has:

        ``outcome``
            "poor" for a distant metastasis within five years, else "good". Missing for BRCA carriers.
        ``cohort``, ``train``
            "training" (78), "validation" (19) or "BRCA" (20); true for the first.
        ``eindor``
            True for the 96 tumours of Ein-Dor et al. 2005: training and validation, without sample "54".
        ``metastasis_years``, ``metastasis``
            Time to a distant metastasis or the end of follow-up, and which of the two it was.
        ``age``, ``diameter_mm``, ``grade``, ``angioinvasion``, ``lymphocytic_infiltrate``, ``brca``
            From the clinical table.
        ``er_percent``, ``pr_percent``
            Staining for the oestrogen and progesterone receptors.

        ``var`` has ``symbol``, ``significant`` (the 4,948 probes that pass the paper's filter) and, for the paper's
        231 prognostic genes, ``published_correlation`` (positive: high in good outcome) and ``description``.

    Examples
    --------
    >>> adata = ec.datasets.vantveer()
    >>> adata[adata.obs["eindor"], adata.var["significant"]].shape
    (96, 4948)
    """
    training_path, filtered_path, validation_path, brca_path, clinical_path, genes_path = fetch(
        "VEER.RData",
        "VEER1.RData",
        "ArrayData_19samples_.txt.gz",
        "ArrayData_BRCA1.txt.gz",
        "415530a-s8.xls",
        "415530a-s9.xls",
    )
    training = read_eset(training_path)
    probes = pd.Index(list(training.var_names))
    cohorts = {
        "training": training.to_df().rename(index=lambda name: name.removeprefix("X")),
        "validation": _read_ratios(validation_path),
        "BRCA": _read_ratios(brca_path),
    }
    ratios = pd.concat({name: table[probes] for name, table in cohorts.items()})
    ratios = ratios.sort_index(level=1, key=lambda names: names.astype(int), sort_remaining=False)
    cohort = pd.Series(
        pd.Categorical(ratios.index.get_level_values(0), list(cohorts)), index=list(ratios.index.get_level_values(1))
    )

    prognostic = pd.read_excel(genes_path, engine="calamine", index_col="accession #").reindex(probes)
    symbols = pd.Series(training.var["symbol"].tolist(), index=probes).str.strip()
    var = pd.DataFrame(
        {
            "symbol": symbols.where(symbols != "").astype("category"),
            "significant": probes.isin(read_eset(filtered_path).var_names),
            "published_correlation": prognostic["correlation"],
            "description": prognostic["description"].astype("category"),
        },
        index=probes,
    )
    return AnnData(np.array(ratios, float, order="C"), obs=_vantveer_patients(clinical_path, cohort), var=var)


def _read_ratios(path: Path) -> pd.DataFrame:
    """Read a table with three columns a sample, of which the middle one bears its name and holds the log ratio."""
    table = pd.read_csv(path, sep="\t", encoding="latin-1", skiprows=[1], index_col=0).filter(regex=r"^Sample \d+")
    return table.set_axis(table.columns.str.extract(r"(\d+)", expand=False), axis="columns").T


def _vantveer_patients(path: Path, cohort: pd.Series) -> pd.DataFrame:
    given = pd.read_excel(path, engine="calamine", index_col="Sample #").rename(index=str).reindex(cohort.index)
    return pd.DataFrame(
        {
            "outcome": pd.Categorical(given["metastases"].map({0: "good", 1: "poor"}), _PROGNOSES),
            "cohort": cohort,
            "train": cohort == "training",
            "eindor": (cohort != "BRCA") & (cohort.index != _MOSTLY_MISSING_SAMPLE),
            "metastasis_years": given["followup time(yr)"],
            "metastasis": given["metastases"].astype("boolean"),
            "age": given["age"],
            "diameter_mm": given["diameter(mm)"],
            "grade": given["grade"],
            "angioinvasion": given["Angioinvasion"] == 1,
            "lymphocytic_infiltrate": given["Lymphocytic Infiltrate"] == 1,
            "brca": given["Brca1 mutation"].map({0: "none", 1: "BRCA1", "BRCA2": "BRCA2"}).astype("category"),
            "er_percent": given["ERp"],
            "pr_percent": given["PRp"],
        },
        index=cohort.index,
    )


def vandevijver(*, expression: bool = False) -> AnnData:
    """Load the 295 breast cancer patients of van de Vijver et al. 2002 (a small download).

    Parameters
    ----------
    expression
        Give only the 129 patients that genefu's ``nkis`` holds, with their log10 ratios on 922 probes, among them
        all 70 of the signature. By default there are all 295 patients and no genes.

    Returns
    -------
    AnnData
        Patients are named by the study's numbers. ``obs`` has:

        ``published_signature``, ``published_correlation``
            The paper's call, "good" or "poor", and the correlation with the good-outcome template behind it.
        ``first_study``
            True for the 61 patients who were also in :func:`vantveer`. Their correlation is cross-validated, and
            their cutoff is 0.55 instead of 0.4.
        ``survival_years``, ``died``
            Overall survival.
        ``metastasis_years``, ``metastasis``
            Distant metastasis as a first event, the paper's endpoint. Any other first event ends follow-up.
        ``age``, ``diameter_mm``, ``grade``, ``positive_nodes``, ``er_positive``
            What :func:`exprclass.tl.clinical_risk` needs. Receptor status was read from the array.
        ``vascular_invasion``, ``surgery``, ``chemotherapy``, ``hormonal_therapy``
            Further clinical columns.
        ``published_nih``, ``published_st_gallen``
            The study's own clinical risk, "low" or "high".

        With ``expression=True``, ``var`` has ``symbol`` and ``description``.

    Examples
    --------
    >>> adata = ec.datasets.vandevijver()
    >>> ec.tl.survival(adata, "published_signature", time="survival_years", event="died")
    """
    table, clinical, *values = fetch("nejm_table1.zip", "nki.RData", *(["nkis.rda"] if expression else []))
    obs = _vandevijver_patients(table, clinical)
    if not expression:
        return AnnData(np.empty((len(obs), 0)), obs=obs)

    objects = read_objects(values[0])
    ratios = objects["data.nkis"].to_pandas().rename(index=lambda name: name.removeprefix("NKI_"))
    obs = obs[obs.index.isin(ratios.index)].copy()
    annotation = objects["annot.nkis"]
    var = pd.DataFrame(
        {
            "symbol": pd.Categorical(annotation["NCBI.gene.symbol"].tolist()),
            "description": pd.Categorical(annotation["Description"].tolist()),
        },
        index=annotation["probe"].tolist(),
    )
    return AnnData(np.array(ratios.loc[obs.index, var.index], float, order="C"), obs=obs, var=var)


def _vandevijver_patients(table_path: Path, clinical_path: Path) -> pd.DataFrame:
    with zipfile.ZipFile(table_path) as archive, archive.open("Table1_ClinicalData_Table.xls") as sheet:
        given = pd.read_excel(sheet, engine="calamine", header=3, index_col="SampleID").sort_index()
    clinical = read_objects(clinical_path)["nki"].set_index("patnr").reindex(given.index).astype(object)
    first_study = given["conservFlag"] != 0
    is_poor = given["C1used"] <= np.where(first_study, _FIRST_STUDY_CUTOFF, _CUTOFF)
    obs = pd.DataFrame(
        {
            "published_signature": pd.Categorical(np.where(is_poor, "poor", "good"), _PROGNOSES),
            "published_correlation": given["C1used"],
            "first_study": first_study,
            "survival_years": given["TIMEsurvival"],
            "died": given["EVENTdeath"] == 1,
            "metastasis_years": given["TIMErecurrence"],
            "metastasis": (given["EVENTmeta"] == 1) & (given["TIMEmeta"] <= given["TIMErecurrence"]),
            "age": clinical["age"].astype(int),
            "diameter_mm": clinical["diameter"].astype(int),
            "grade": clinical["histolgrade"].map({"Well diff": 1, "Intermediate": 2, "Poorly diff": 3}),
            "positive_nodes": clinical["posnodes"].astype(int),
            "er_positive": given["ESR1"] == 1,
            "vascular_invasion": pd.Categorical(clinical["vasc.invasion"].tolist(), ["-", "+/-", "+"]),
            "surgery": pd.Categorical(clinical["typesurgery"].tolist()),
            "chemotherapy": clinical["chemotherapy"] == "Yes",
            "hormonal_therapy": clinical["hormonaltherapy"] == "Yes",
            "published_nih": pd.Categorical(np.where(given["NIH"], "low", "high"), ["low", "high"]),
            "published_st_gallen": pd.Categorical(np.where(given["StGallen"], "low", "high"), ["low", "high"]),
        },
        index=given.index,
    )
    return obs.rename(index=str).rename_axis(None)


def gene70() -> "Predictor":
    """Load the published 70-gene signature of van 't Veer et al. 2002 as a model (a 0.6 MB download).

    A tumour is called "good" if its log10 ratios correlate above 0.4 with the mean profile of the paper's
    good-outcome patients, and "poor" otherwise. Genes are named as the probes of :func:`vantveer`. The model was
    fitted to that study's training set, so its calls there are optimistic. It is for research, and is not the
    commercial assay built on these genes. New samples are checked against how the genes vary together in the paper's
    tumours. Values that are no log ratios, such as log-CPM, need ``reference=``, which centres them.

    Returns
    -------
    Predictor
        For :func:`exprclass.tl.predict`. Its ``markers`` lists the genes and the template.

    Examples
    --------
    >>> adata = ec.datasets.vandevijver(expression=True)
    >>> ec.tl.predict(adata, ec.datasets.gene70())
    """
    from ..models._classifiers.template import CorrelationTemplate
    from ..models._identifiers import aliases_of
    from ..models._predictor.checks.baseline import Baseline

    path, training_path = fetch("sig.gene70.rda", "VEER1.RData")
    table = read_objects(path)["sig.gene70"]
    # The file's correlations are with poor outcome, the paper's with good outcome.
    model = CorrelationTemplate.published(
        table["probe"],
        table["average.good.prognosis.profile"],
        _CUTOFF,
        groups=_PROGNOSES,
        correlations=-table["correlation"],
    )
    tumors = read_eset(training_path).to_df()[model.genes].to_numpy(float)
    return replace(model, fitness=Baseline.unlabelled(tumors), aliases=aliases_of(table, table.index))
