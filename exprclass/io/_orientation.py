"""What the names in a plain table say about it: where the samples are, and which columns only describe."""

import re
from collections.abc import Collection, Sequence

_GENE_TITLE = re.compile(
    r"(gene|probe|feature|transcript|ensembl|entrez|hugo|hgnc|refseq|affy|symbol|mirna|idref|trackingid|targetid|yorf"
    r"|clid|compositeelementref|reporterref)"
    r"(s|set|id|identifier|name|symbol|gene|transcript|probe|stable|accession|number|version)*"
)
_SAMPLE_TITLE = re.compile(r"(sample|patient|subject|specimen|donor|case|array|library)s?(id|name)?")
_OTHER_TITLE = re.compile(r"|id|ids|name|names|index|x|rownames|accession|identifier|unnamed0|uid|uniqid")
_ANNOTATION = re.compile(
    r"chr|chrom|chromosome|seqnames?|start|end|stop|strand|width|(gene|effective|transcript)?length|gccontent|gid"
    r"|(entrez|ncbi)(gene)?(id)?|(gene|probe|probeset|sample|patient)(id|name)|(gene)?symbol|description"
    r"|age|sex|gender|batch|class|label|group|condition|status|outcome|response|grade|stage|time|event"
)
_ENDPOINT = "os|dss|dfi|dfs|pfi|pfs|rfs|efs|dmfs|drfs|mfs|bcr|survival|surv|followup|fu|relapse|recurrence|death"
_OF_SAMPLES = re.compile(
    rf"os|(overall)?({_ENDPOINT})(time|months?|days|years|status|event|censor(ed)?)|[te](os|rfs|dmfs|dfs|tdm)"
    r"|(overall)?survival|followup|relapsed?|recurrence|metastasis|progression|death|died|alive|vitalstatus|futime"
    r"|fustat|censor(ed|ing)?|(days|months|years|time)to[a-z]+|responder|response|outcome|target|labels?|class|group"
    r"|condition|status|event|time|diagnosis|disease|phenotype|subtype|cluster|treatment|treated|tissue|batch|age|sex"
    r"|ageat[a-z]+|gender|(tumou?r)?(grade|stage|purity)|tumou?rsize|(er|pr|her2|msi|node)status|eweight|eorder"
    r"|lib(rary)?size|sizefactors?|normfactors?"
)
_STATISTIC = re.compile(
    r"basemean|log(2|10)?fc|fold_?change|lfc_?se|p_?val(ue)?s?(?![a-z])|(?<![a-z])(p_?adj(ust(ed)?)?|adj_?p|fdr"
    r"|q_?val(ue)?|ave_?expr|mean|average|avg|median|st_?dev|variance|dispersion|correlation|corr?|coef(ficient)?)(?![a-z])|^(stat|statistic|log_?cpm)$"
    r"|^row_?(mean|sum|var|sd)s?$"
)
_OF_GENES = re.compile(
    r"(gene|tx|transcript|cds|exons?|exonic|probe|chr|chrom|chromosome|genomic|eff|effective)?"
    r"(start|end|stop|position|pos|coordinates?|len|length|size)(position|pos|site)?(bp|kb)?|tss|chromosome[a-z]*"
    r"|[a-z]*gc(content|percent|pct)|(entrez|ncbi|hgnc|locuslink|arrayaddress|unigene|taxon)[a-z]*|gweight|gorder"
)
_GENE = re.compile(
    r"ENS[A-Z]*[GT]\d{6,}.*|.+_(at|st)|ILMN_\d+|A_\d\d_P\d+|[NX][MR]_\d+.*|AT\dG\d{5}|FBgn\d+|WBGene\d+|cg\d{8}"
    r"|[a-z]{3}-(mir|let)-.+|(gene|probe)[-_ .]?\d+",
    re.IGNORECASE,
)
_SAMPLE = re.compile(
    r"(GSM|[SED]R[RXS])\d+.*|TCGA[-.].+|GTEX[-.].+|.+\.(bam|cel)(\.gz)?|(sample|patient)[-_ .]?\d+", re.I
)
_COMMON_GENE = re.compile(
    r"ACTB|GAPDH|B2M|TP53|TRP53|MYC|EGFR|ESR1|ERBB2|BRCA1|BRCA2|KRAS|PTEN|MKI67|BCL2|CCND1|CD4|CD8A|CD19|CD33|CD44"
    r"|IL6|TNF|STAT1|VIM|A1BG|A2M|AAAS|XIST|HPRT1|RPLP0"
)


def squeezed(title: str) -> str:
    """Reduce a column's title to its letters and digits, in lower case."""
    return re.sub(r"[\W_]", "", title.lower())


def heads_names(title: str) -> bool:
    """Tell whether a cell is such as stands above a column of names."""
    word = squeezed(title)
    titles = (_GENE_TITLE, _SAMPLE_TITLE, _OTHER_TITLE)
    return any(pattern.fullmatch(word) for pattern in titles)


def numbers_rows(title: str, cells: Sequence[str]) -> bool:
    """Tell the row numbers that R and pandas write in front of a table."""
    return not title and any(list(cells) == list(map(str, range(start, start + len(cells)))) for start in (0, 1))


def is_annotation(title: str) -> bool:
    """Tell whether a column describes its row, even if it holds numbers."""
    return bool(_ANNOTATION.fullmatch(squeezed(title)))


def describes_samples(name: str) -> bool:
    """Tell, among genes, the name of an outcome, a class or a weight."""
    return bool(_OF_SAMPLES.fullmatch(squeezed(name)))


def statistic(name: str) -> str | None:
    """Give the word by which a name, among samples, shows a statistic of each gene."""
    found = _STATISTIC.search(re.sub(r"[\W_]+", "_", name.lower()))
    return found[0] if found else None


def describes_genes(name: str) -> bool:
    """Tell, among samples, the name of a statistic, a position, an identifier or a weight."""
    return bool(_OF_GENES.fullmatch(squeezed(name)) or statistic(name))


def is_gene(name: str) -> bool:
    """Tell a name that is recognisably a gene's or a probe's."""
    return bool(_GENE.fullmatch(name) or _COMMON_GENE.fullmatch(name.upper().partition("|")[0]))


def is_sample(name: str) -> bool:
    """Tell a name that is recognisably a sample's."""
    return bool(_SAMPLE.fullmatch(name))


def heads_samples(title: str) -> bool:
    """Tell whether a cell is such as stands above the names of samples or patients."""
    return bool(_SAMPLE_TITLE.fullmatch(squeezed(title)))


def find_samples(corner: str, down: Sequence[str], across: Sequence[str], known: Collection[str]) -> str | None:
    """Tell whether the samples are the "columns" or the "rows". `known` are the cells of the sample sheet, if any.

    The shape is no evidence: a panel of 50 genes may be measured in thousands of samples.
    """
    across_known, down_known = (_share([squeezed(name) in known for name in names]) for names in (across, down))
    word = squeezed(corner)
    # The corner counts least: some sources put "sample" above their genes, to name the header.
    for for_columns, for_rows in (
        (across_known > max(0.5, down_known), down_known > max(0.5, across_known)),
        (_are_genes(down) or _are_samples(across), _are_genes(across) or _are_samples(down)),
        (bool(_GENE_TITLE.fullmatch(word)), bool(_SAMPLE_TITLE.fullmatch(word)) and word != "sample"),
        (any(map(statistic, across[-50:])) or "EWEIGHT" in down[:3], False),
    ):
        if for_columns != for_rows:
            return "columns" if for_columns else "rows"
    return None


def _are_genes(names: Sequence[str]) -> bool:
    common = set(filter(_COMMON_GENE.fullmatch, (name.upper().partition("|")[0] for name in names)))
    # One or two may be samples, named after the gene that was knocked out.
    return len(common) >= 3 or _share([bool(_GENE.fullmatch(name)) for name in names[:1000]]) > 0.5


def _are_samples(names: Sequence[str]) -> bool:
    return _share(list(map(is_sample, names[:1000]))) > 0.5


def _share(hits: list[bool]) -> float:
    return sum(hits) / len(hits)
