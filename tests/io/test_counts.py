import re

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import exprclass as ec

SUMMARY = "__no_feature\t7\n__ambiguous\t0\n__too_low_aQual\t0\n__not_aligned\t0\n__alignment_not_unique\t9\n"
STAR = "N_unmapped\t1\t1\t1\nN_multimapping\t2\t2\t2\nN_noFeature\t3\t90\t4\nN_ambiguous\t0\t0\t0\n"
STAR += "g1\t50\t1\t49\ng2\t20\t0\t21\n"
FEATURECOUNTS = (
    '# Program:featureCounts v2.0.1; Command:"featureCounts" "-a" "genes.gtf"\n'
    "Geneid\tChr\tStart\tEnd\tStrand\tLength\tbam/a.sorted.bam\tbam/b.sorted.bam\n"
    "g1\t1\t1\t20\t+\t20\t3\t4\ng2\t2\t5\t9\t-\t5\t0\t7\n"
)


def counts(adata):
    return {sample: dict(row) for sample, row in adata.to_df().iterrows()}


@pytest.mark.parametrize("names", [("b", "a"), ("bam/b.sorted.bam", "bam/a.sorted.bam")])
def test_positions_in_a_featurecounts_table_are_no_samples(file, names):
    adata = ec.read(file("a.txt", FEATURECOUNTS), obs=file("s.csv", "sample,group\n{},B\n{},A\n".format(*names)))
    assert counts(adata) == {"a": {"g1": 3, "g2": 0}, "b": {"g1": 4, "g2": 7}}
    assert adata.var.loc["g2"].tolist() == [2, 5, 9, "-", 5]
    assert adata.obs["group"].tolist() == ["A", "B"]


@pytest.mark.parametrize("summary", [SUMMARY, SUMMARY.replace("__", "")])
def test_htseq_files_are_joined_by_gene_and_their_summaries_are_no_genes(file, summary):
    paths = [file("a.htseq.counts", "g1\t1\ng2\t2\n" + summary), file("b.1.txt", "g2\t4\r\ng1\t3\r\n" + summary)]
    adata = ec.read(paths)
    assert counts(adata) == {"a": {"g1": 1, "g2": 2}, "b.1": {"g1": 3, "g2": 4}}
    assert adata.obs["no_feature"].tolist() == [7, 7]
    assert counts(ec.read(paths[0])) == {"a": {"g1": 1, "g2": 2}}
    assert list(ec.read({"x": paths[1], "y": paths[0]}).obs_names) == ["x", "y"]


def test_a_merged_htseq_table_loses_its_summary_rows(file):
    assert list(ec.read(file("a.tsv", "gene\ta\ng1\t1\n" + SUMMARY)).var_names) == ["g1"]


@pytest.mark.parametrize(("strand", "expected"), [(None, [50, 20]), ("forward", [1, 0]), ("reverse", [49, 21])])
def test_star_gives_the_chosen_strand_and_is_named_by_folder(file, caplog, strand, expected):
    adata = ec.read([file(f"{name}/ReadsPerGene.out.tab", STAR) for name in "ab"], strand=strand)
    assert counts(adata) == {name: dict(zip(["g1", "g2"], expected, strict=True)) for name in "ab"}
    assert ("consider strand='reverse'" in caplog.text) == (strand is None)


def test_star_counts_with_a_header_and_gene_names_are_read(file):
    text = "# gene-model: x\ngene_id\tgene_name\tunstranded\tstranded_first\tstranded_second\ttpm\n"
    adata = ec.read([file("a.tsv", text + "N_unmapped\t\t1\t1\t1\t\ng1\tMYC\t5\t2\t3\t0.5\n")])
    assert (counts(adata), adata.var["gene_name"].tolist()) == ({"a": {"g1": 5}}, ["MYC"])


def test_featurecounts_files_of_one_sample_each_are_joined(file):
    text = "".join(line.rpartition("\t")[0] + "\n" for line in FEATURECOUNTS.splitlines())
    adata = ec.read([file("x.txt", text), file("y.txt", text)])
    assert counts(adata) == {name: {"g1": 3, "g2": 0} for name in "xy"}
    assert adata.var["Length"].tolist() == [20, 5]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("g1\t1\n", "b.txt, line 1: .* than a.txt: it lacks .*cut short"),
        ("g1\t1\ng2\t\n" + SUMMARY, "b.txt, line 2: a count is missing"),
        (FEATURECOUNTS, "holds one sample, and this has 'a', 'b'"),
    ],
)
def test_a_file_that_does_not_fit_the_others_is_named(file, second, message):
    with pytest.raises(ValueError, match=message):
        ec.read([file("a.txt", "g1\t1\ng2\t2\n" + SUMMARY), file("b.txt", second)])


def test_an_empty_list_or_a_file_listed_twice_is_refused(file):
    with pytest.raises(ValueError, match="is empty"):
        ec.read([])
    with pytest.raises(ValueError, match="duplicate samples"):
        ec.read([file("a.tab", STAR)] * 2)


LIKE_THE_FIRST = {
    "htseq": "g1\t{}\ng10\t{}\n" + SUMMARY,
    "htseq with names": 'g1,"MYC, v-myc",{}\ng10,KIT,{}\n__alignment_not_unique,,9\n',
    "star": "N_unmapped\t1\t1\t1\ng1\t{}\t1\t49\ng10\t{}\t0\t21\n",
    "gdc": "gene_id\tunstranded\tstranded_first\tstranded_second\ttpm\ng1\t{}\t2\t3\t0.5\ng10\t{}\t2\t3\t0.5\n",
    "featurecounts": "# {2}\nGeneid\tChr\tStart\tEnd\tStrand\tLength\t{2}.bam\n"
    "g1\t1\t1\t9\t+\t9\t{0}\ng10\t1\t1\t9\t+\t9\t{1}\n",
    "count before an annotation": "gene\t{2}\tLength\ng1\t{0}\t9\ng10\t{1}\t9\n",
    "R's table": "{2}\ng1\t{0}\ng10\t{1}\n",
}


@pytest.mark.parametrize("kind", LIKE_THE_FIRST)
@pytest.mark.parametrize("compiled_from", [0, 10**6])
def test_files_that_differ_in_their_numbers_alone_each_give_their_own(file, kind, compiled_from, monkeypatch):
    monkeypatch.setattr("exprclass.io._text.numbers.COMPILED_FROM", compiled_from)
    expected = {"a": (1, 2), "b": (30, 0), "c": (5, 600)}
    texts = {name: LIKE_THE_FIRST[kind].format(*pair, name) for name, pair in expected.items()}
    texts["d"], expected["d"] = texts["b"].replace("g10", "g0").replace("g1", "g10").replace("g0", "g1"), (0, 30)
    adata = ec.read([file(f"{name}.txt", text) for name, text in texts.items()])
    assert counts(adata) == {name: {"g1": first, "g10": second} for name, (first, second) in expected.items()}


def test_strands_in_another_order_are_found_by_their_titles(file):
    text = LIKE_THE_FIRST["gdc"].format(7, 8)
    swapped = text.replace("stranded_first\tstranded_second", "stranded_second\tstranded_first")
    adata = ec.read([file("a.tsv", text), file("b.tsv", swapped)], strand="forward")
    assert adata.X.tolist() == [[2, 2], [3, 3]]


def test_a_later_file_of_lengths_is_not_taken_for_counts(file):
    with pytest.raises(ValueError, match=r"b\.txt, line 2: no column of numbers"):
        ec.read([file("a.txt", "gene\ta\ng1\t1\ng2\t2\n"), file("b.txt", "gene\tLength\ng1\t900\ng2\t800\n")])


def test_a_first_count_that_is_damaged_does_not_turn_the_next_files_first_gene_into_a_header(file):
    with pytest.raises(ValueError, match="adds 'g1'"):
        ec.read([file("a.txt", "g1\t1x\ng2\t2\n" + SUMMARY), file("b.txt", "g1\t1\ng2\t2\n" + SUMMARY)])


@pytest.mark.parametrize("count", ["#VALUE!", "10*", "~10", "10 reads", "NA"])
def test_a_damaged_first_count_is_not_taken_for_a_header(file, count):
    with pytest.raises(ValueError, match=r"a\.txt, line 1: .*(not a number|missing)"):
        ec.read(file("a.txt", f"g1\t{count}\ng2\t2\n" + SUMMARY))


@pytest.mark.parametrize("header", ["gene\t10*", "\t10*", "feature of mine\t10x_run"])
def test_a_header_above_htseq_counts_may_name_its_sample_with_digits(file, header):
    adata = ec.read(file("a.txt", f"{header}\ng1\t2\ng2\t3\n" + SUMMARY), samples="columns")
    assert counts(adata) == {header.split("\t")[1]: {"g1": 2, "g2": 3}}


def test_dexseqs_summary_rows_are_no_features(inputs, file):
    paths = sorted(inputs.glob("dexseq/*"))
    adata = ec.read(paths)
    assert adata.to_df().to_dict("list") == {"GA:001": [10, 20], "GA:002": [0, 0], "GB:001": [5, 5]}
    assert adata.obs.loc["A", "ambiguous":].to_dict() == {
        "ambiguous": 3,
        "empty": 100,
        "lowaqual": 200,
        "notaligned": 0,
    }
    quoted = file("A.txt", re.sub(r"(\w+):(\d+)", r'"\1":"\2"', paths[0].read_text()))
    assert counts(ec.read(quoted)) == counts(adata[:1])


@pytest.mark.parametrize("header", ["", "\t{}x/a.bam\tx/b.bam\n"])
@pytest.mark.parametrize("attributes", ["", "MYC\t", "MYC\t4609\t"])
def test_htseqs_table_of_several_samples_may_have_attributes_and_no_header(file, header, attributes):
    pad = "\t" * attributes.count("\t")
    text = header.format(pad) + f"g1\t{attributes}1\t2\ng2\t{attributes}3\t4\n" + SUMMARY.replace("\t", f"\t{pad}5\t")
    adata = ec.read(file("run.tsv", text))
    first, second = "ab" if header else ("run_1", "run_2")
    assert counts(adata) == {first: {"g1": 1, "g2": 3}, second: {"g1": 2, "g2": 4}}
    assert (adata.var.shape[1], adata.obs["no_feature"].tolist()) == (len(pad), [5, 7])


def test_a_numeric_attribute_beside_one_samples_counts_is_no_sample(file):
    adata = ec.read(file("a.txt", "g1\t4609\t1\ng2\t3815\t2\n" + SUMMARY.replace("\t", "\t\t")))
    assert counts(adata) == {"a": {"g1": 1, "g2": 2}}


@pytest.mark.parametrize("backed", [None, "r"])
def test_htseqs_h5ad_loses_its_summary_rows(tmp_path, backed):
    names = ["g1", *SUMMARY.split()[::2]]
    AnnData(pd.DataFrame([np.arange(1.0, 7)], ["a.bam"], names)).write_h5ad(tmp_path / "a.h5ad")
    adata = ec.read(tmp_path / "a.h5ad", backed=backed)
    assert (counts(adata), adata.obs["no_feature"].tolist()) == ({"a.bam": {"g1": 1}}, [2])


@pytest.mark.parametrize(("command", "ending"), [('"--extraAttributes" "tag,level"', ""), ("", ".bam")])
def test_featurecounts_extra_attributes_are_no_samples(file, command, ending):
    text = f'# Program:featureCounts v2.0.1; Command:"featureCounts" {command} "-o" "out"\n'
    text += f"Geneid\tChr\tStart\tEnd\tStrand\tLength\ttag\tlevel\ta{ending}\ng1\t1\t1\t20\t+\t20\tbasic\t2\t4\n"
    for given in (path := file("a.txt", text), [path]):
        assert (counts(adata := ec.read(given)), adata.var["level"].tolist()) == ({"a": {"g1": 4}}, [2])
