"""Published and obtained figures of van de Vijver et al. 2002."""

import exprclass as ec

TITLE = "van de Vijver 2002: survival by the 70-gene signature"


def rows() -> list[tuple[str, str, str, str]]:
    """Give what was measured, the published figure, the obtained one, and any departure from the paper."""
    adata = ec.datasets.vandevijver()
    ec.tl.survival(adata, "published_signature", time="survival_years", event="died", key_added="overall")
    ec.tl.survival(adata, "published_signature", time="metastasis_years", event="metastasis", key_added="distant")
    overall, distant = ec.get.result(adata, "overall"), ec.get.result(adata, "distant")
    ratio, lower, upper = (distant[f"hazard_ratio{ending}"].item() for ending in ("", "_lower", "_upper"))
    table = [
        (
            "Patients with a good and a poor signature",
            "115, 180",
            ", ".join(map(str, overall["n_samples"].values)),
            "From the study's own correlations and cutoffs: we load expression for 129 patients.",
        ),
        (
            "Overall survival at 10 years, good and poor",
            "95%, 55%",
            ", ".join(f"{share:.1%}" for share in overall["survival_at"].sel(horizon=10).values),
            "",
        ),
        (
            "Free of distant metastasis at 10 years, good and poor",
            "85%, 50%",
            ", ".join(f"{share:.1%}" for share in distant["survival_at"].sel(horizon=10).values),
            f"A metastasis counts only as a first event ({distant['n_events'].sum().item()} events).",
        ),
        ("Hazard ratio for distant metastasis", "5.1", f"{ratio:.3f} (95% CI {lower:.3f} to {upper:.3f})", ""),
        (
            "The same up to five years, and after",
            "",
            ", ".join(f"{distant[f'hazard_ratio_{period}'].item():.1f}" for period in ("early", "late")),
            f"They differ (p = {distant['early_late_p'].item():.2g}), so the single ratio is an average over time.",
        ),
    ]
    obs = adata.obs
    for rule, name in (("nih", "NIH"), ("st_gallen", "St Gallen")):
        risk, published = ec.tl.clinical_risk(adata, rule, copy=True).obs[f"risk_{rule}"], obs[f"published_{rule}"]
        obtained = f"{(risk == 'low').sum()}; the same flag for {(risk == published).sum()} of {adata.n_obs}"
        table.append((f"Low risk by the {name} rule", str((published == "low").sum()), obtained, ""))
    public = ec.tl.predict(ec.datasets.vandevijver(expression=True), ec.datasets.gene70(), copy=True).obs
    n_same = (public["predict"].astype(str) == public["published_signature"].astype(str)).sum()
    table.append(
        (
            "Calls from the public expression that equal the study's",
            "",
            f"{n_same} of {len(public)}",
            "The public ratios do not give the study's correlations exactly. One cutoff, 0.4, serves for all here.",
        )
    )
    return table
