import json
import os
import re
import shutil
import subprocess
from html import unescape

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pytest

import exprclass as ec
from tests.fixtures import make

pytestmark = pytest.mark.xdist_group("report")


@pytest.fixture(scope="module")
def adata():
    adata = ec.datasets.simulate(40, 300, effect=1.2)
    adata.obs_names = [f"Patient-{number:02}" for number in range(40)]
    adata.obs["group"] = adata.obs["group"].cat.rename_categories(["<b>", "$a$ & <script>x()</script>"])
    adata.obs["change"] = np.linspace(-1500, 2400, 40)
    adata.X[7] = adata.X[7, ::-1].copy()
    ec.tl.qc(adata)
    ec.tl.classify(adata, "group", rng=0)
    return adata


@pytest.fixture(scope="module")
def page(adata, tmp_path_factory):
    ec.report(adata, path := tmp_path_factory.mktemp("report") / "study.html", columns="change")
    return path


def text_of(path, section=None):
    html = path.read_text(encoding="utf-8")
    html = html if section is None else re.search(rf'<section id="{section}">.*?</section>', html, re.S)[0]
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


def in_browser(page, expression, width=1100):
    """Evaluate JavaScript in the page, once its own script has run."""
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    probe = page.with_name("probe.html")
    script = f"<script>onload = () => document.title = JSON.stringify({expression})</script></body>"
    probe.write_text(page.read_text(encoding="utf-8").replace("</body>", script), encoding="utf-8")
    quiet = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    options = [*quiet.split(), "--disable-component-update", f"--user-data-dir={page.parent / 'profile'}"]
    options += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [browser, *options, f"--window-size={width},900", "--dump-dom", probe.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    return json.loads(unescape(re.search("<title>(.*)</title>", dom)[1]))


def test_the_verdict_and_what_was_not_done_come_first(adata, page):
    findings = text_of(page, "findings")
    assert ec.get.result(adata, "classify").attrs["summary"].splitlines()[0] in findings
    assert "No independent samples tested 'classify'" in findings
    assert "quality of the samples was not checked" not in findings
    assert not plt.get_fignums()


def test_the_methods_cite_the_model_and_name_the_folds_seed_and_versions(page):
    methods = text_of(page, "methods")
    for part in ("ridge regression", "10-fold", "The seed was 0", "Hoerl and Kennard", f"numpy {np.__version__}"):
        assert part in methods


def test_the_page_loads_nothing(page):
    addresses = re.findall(r'(?:src|href)="([^"]{1,22})', page.read_text(encoding="utf-8"))
    assert {address for address in addresses if address[0] != "#"} == {"data:image/png;base64,"}


def test_in_a_browser_names_stay_text_and_the_table_sorts_and_searches(adata, page):
    found = in_browser(
        page,
        """(() => {
            const table = document.getElementById("sample-table"), search = document.getElementById("search");
            const rows = table.tBodies[0].rows;
            const shown = () => [...rows].filter(row => row.offsetHeight).map(row => row.cells[0].innerText);
            const heading = [...table.querySelectorAll("th button")].find(button => button.innerText == "change");
            heading.click(); heading.click();
            const falling = shown();
            search.value = "<b> FLAGGED"; search.dispatchEvent(new Event("input"));
            return {falling, searched: shown(), bold: document.querySelectorAll("b").length,
                    drawn: [...document.images].map(image => image.naturalWidth > 0),
                    overflow: document.documentElement.scrollWidth - innerWidth};
        })()""",
        width=500,
    )
    assert found["falling"] == adata.obs_names[::-1].tolist()
    assert found["searched"] == ["Patient-07"]
    assert found["bold"] == 0
    assert found["drawn"] == [True] * 5
    assert found["overflow"] <= 0


def test_names_can_be_left_out_of_text_and_figures(adata, page, tmp_path, monkeypatch):
    drawn, save = [], plt.Figure.savefig

    def spy(figure, *arguments, **options):
        save(figure, *arguments, **options)
        drawn.extend(text.get_text() for text in figure.findobj(plt.Text))

    monkeypatch.setattr(plt.Figure, "savefig", spy)
    ec.report(adata, tmp_path / "blind.html", show_names=False)
    assert "Patient-07" in text_of(page)
    assert "Patient" not in text_of(tmp_path / "blind.html") + " ".join(drawn)
    assert "with any): 'sample 8'." in text_of(tmp_path / "blind.html")
    assert "sample 8" in drawn
    assert adata.obs_names[7] == "Patient-07"


def test_one_new_patient_gets_the_call_and_its_probability_first(adata, tmp_path):
    new = anndata.AnnData(adata.to_df().iloc[:2].mean().to_frame("new").T)
    ec.tl.predict(new, ec.get.model(adata, "classify"))
    ec.report(new, tmp_path / "patient.html")
    probability = ec.get.result(new, "predict")["probability"].values[0]
    assert f"new <b> {probability[0]:.3f}" in text_of(tmp_path / "patient.html", "findings")


def test_a_failed_verdict_and_a_caveat_stand_out(tmp_path):
    noise = ec.datasets.simulate(30, 300, effect=0)
    ec.tl.classify(noise, "group", mask_var=np.arange(300) < 150, rng=0)
    ec.report(noise, tmp_path / "noise.html")
    findings = text_of(tmp_path / "noise.html", "findings")
    assert "Not shown NOT shown to predict" in findings
    assert "Caveat. Genes chosen outside the folds" in findings


def test_every_kind_of_result_has_its_section_and_figures(tmp_path, monkeypatch):
    monkeypatch.setattr(plt.Figure, "savefig", lambda *_, **__: None)
    adata = make.analysed()
    keys = ec.get.history(adata).dropna(subset="key").drop_duplicates("function")["key"].tolist()
    ec.report(adata, tmp_path / "all.html", keys=keys)
    assert "A figure is left out" not in text_of(tmp_path / "all.html")
    assert " was run" not in text_of(tmp_path / "all.html", "methods")
    assert "tl." not in " ".join(re.findall("<h2>[^<]*", (tmp_path / "all.html").read_text(encoding="utf-8")))


def test_bad_input_leaves_an_earlier_page_as_it_was(adata, tmp_path):
    (path := tmp_path / "study.html").write_text("earlier")
    with pytest.raises(KeyError, match="no exprclass result under 'clasify'"):
        ec.report(adata, path, keys="clasify")
    with pytest.raises(ValueError, match="no result to report"):
        ec.report(ec.datasets.simulate(), path)
    with pytest.raises(ValueError, match=r"'study\.html'"):
        ec.report(adata, tmp_path / "study.pdf")
    assert path.read_text() == "earlier"


def test_a_paper_that_several_methods_cite_is_listed_once(tmp_path):
    adata = ec.datasets.simulate(20, 100, n_batches=2)
    ec.pp.combat(adata, "batch")
    ec.tl.s2n(adata, "group")
    ec.tl.neighborhood(adata, "group", rng=0)
    ec.tl.vote(adata, "group", n_perms=0)
    ec.report(adata, tmp_path / "a.html")
    methods = text_of(tmp_path / "a.html", "methods")
    assert [methods.count(name) for name in ("Golub et al.", "Johnson, Li", "Westfall")] == [1, 1, 1]
