import shutil
import string
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from srefuse.report.markup import render
from srefuse.report.tables import Table, with_interval

NAMES = ["svm_mfcc", r"\input{x} $a^b$ 50% #1 & ~", "[1cm] a--b", "*x* <y> |z|", "Müller \"q\" ''r'' `s`"]


def cells(names):
    return Table("t", "T", [{"system": name, **with_interval("delta_eer", -1.0, (-2, -0.5))} for name in names]).cells()


@given(st.text(string.punctuation + "ab1é \n\t", min_size=1).filter(str.strip))
def test_any_name_is_one_cell_of_plain_text_in_markdown(name):
    parser = pytest.importorskip("markdown_it").MarkdownIt("commonmark").enable(["table", "strikethrough"])
    texts = [token.children for token in parser.parse(render(cells([name]), "markdown")) if token.type == "inline"]
    assert len(texts) == 4 and [(part.type, part.content) for part in texts[2]] == [("text", " ".join(name.split()))]
    assert [part.content for part in texts[3] if part.content] == ["-1.00", " [-2.00, -0.50]"]


def test_latex_escapes_names_and_sets_minus_signs():
    lines = render(cells(NAMES[:3]), "latex").splitlines()
    assert lines[3] == r"system & $\Delta$ EER \% \\"
    assert lines[5:7] == [r"svm\_mfcc & \textbf{$-$1.00} \\", r" & {\scriptsize [$-$2.00, $-$0.50]} \\"]
    assert lines[7].startswith(r"\textbackslash{}input\{x\} \$a\textasciicircum{}b\$ 50\% \#1 \& \textasciitilde{} &")
    assert lines[9].startswith("{[}1cm{]} a-{}-b &")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_without_a_package(tmp_path):
    table = render(cells([*NAMES, *string.punctuation]), "latex", NAMES[1], NAMES)
    (tmp_path / "t.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{table}\end{{document}}", "utf-8")
    run = subprocess.run(["pdflatex", "-interaction=nonstopmode", "t.tex"], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stdout.decode(errors="replace")
