import base64
import html
import re
import shutil
import subprocess
import tomllib
from xml.etree import ElementTree

import pytest

ODD = "=$x$<b>&"  # a formula, mathematics and markup


def test_the_page_stands_alone_and_keeps_text_as_text(generated, tmp_path):
    for path in [*generated.folder.glob("*.eval.4side-1side"), generated.data / "eval/trials/4side-1side"]:
        path.rename(path.with_name(path.name.replace("4side-1side", f"4side-{ODD}")))
    (generated.data / "notes.txt").write_text("caution: <script>alert(1)</script>\n")
    work = generated.report("report.page=true", "combiners=primary,perceptron,class_dependent,class_logistic")
    page = (generated.exp / "report.html").read_text(encoding="utf-8")
    assert page.count("<script>") == 1 and ODD not in page and html.escape(ODD) in page
    assert all(address.startswith(("data:", "#")) for address in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert tomllib.loads(html.unescape(re.search(r"<pre>(.*)</pre>", page, re.DOTALL)[1])) == work.config
    (row,) = generated.table("results", system="primary", set="eval", condition="1side-1side")
    assert f"<b>{float(row['eer']):.2f}</b>" in page and "eval00-8" in page

    named = set(re.findall(r"<small>report/(\S+)</small>", page))
    plots = {"intervals", "det", "calibration", "contributions", "clusters", "weights_class_dependent", "stage_times"}
    assert {f"{name}.svg" for name in plots} <= named <= {path.name for path in (generated.exp / "report").iterdir()}
    images = {base64.b64decode(text).decode() for text in re.findall(r'base64,([^"]*)"', page)}
    assert images == {path.read_text(encoding="utf-8") for path in (generated.exp / "report").glob("*.svg")}
    assert f"4side-{ODD}" in ElementTree.parse(generated.exp / "report/det.svg").getroot().itertext()
    assert f"\t4side-{ODD}" in (generated.exp / "report/overview.tsv").read_text()


def test_one_subsystem_and_two_speakers_on_dev_alone(tiny):
    tiny.report("report.page=true", "sets=dev", "subsystems=snerf", "combiners=[]", "conditions=3side-1side")
    assert [(row["system"], row["set"], row["targets"]) for row in tiny.table("results")] == [("snerf", "dev", "10")]
    page = (tiny.exp / "report.html").read_text(encoding="utf-8")
    assert "snerf on dev, 3side-1side" in page and 'id="classes"' not in page and "only 2 speakers" in page

    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium to try the page's menus")
    choose = """<script>
        const menu = document.querySelectorAll("select")[1];
        menu.value = "minDCF";
        menu.dispatchEvent(new Event("change", {bubbles: true}));
        onload = () => document.title = [...document.images].every(image => image.naturalWidth);
    </script></body>"""
    (tiny.folder / "chosen.html").write_text(page.replace("</body>", choose), encoding="utf-8")
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    command = [browser, *options, f"--user-data-dir={tiny.folder}/browser", (tiny.folder / "chosen.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    assert 'data-key="dev/minDCF">' in shown and 'data-key="dev/EER %" hidden' in shown and "<title>true<" in shown
