"""A comparison's table as Markdown and LaTeX has the terminal's figures, and keeps labels as text."""

import re
from html import unescape
from pathlib import Path

from markdown_it import MarkdownIt

import waimai

LABEL = r"_my_ 50% & a|b \| \x <b>$1$</b> *{#}* ~~[^](y)~~ `z` --k &amp; 外卖"
LABEL_IN_LATEX = (
    r"\_my\_ 50\% \& a\textbar{}b \textbackslash{}\textbar{} \textbackslash{}x "
    r"\textless{}b\textgreater{}\$1\$\textless{}/b\textgreater{} *\{\#\}* "
    r"\textasciitilde{}\textasciitilde{}[\textasciicircum{}](y)\textasciitilde{}\textasciitilde{} "
    r"\textasciigrave{}z\textasciigrave{} -{}-k \&amp; 外卖"
)
COMMAND = ("compare", "tiny", "--arm", "all", "--arm", "few couriers.count=4", "--seeds", 2, "--set", "minutes=5")


def render(markdown):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)


def markdown_cells(markdown):
    """The cells as a reader sees them. One that has become markup is not found."""
    rows = re.findall(r"<tr>(.*?)</tr>", render(markdown), re.DOTALL)
    cells_by_row = [re.findall(r"<t[hd][^>]*>([^<]*)</t[hd]>", row) for row in rows]
    return [list(map(unescape, cells)) for cells in cells_by_row]


def latex_cells(latex):
    rows = re.findall(r"(?m)^(.*) \\\\$", latex)
    return [row.split(" & ") for row in rows]


def words(rows):
    return [" ".join(cells).split() for cells in rows]


def test_every_form_has_the_terminals_figures(cli):
    _, printed, _ = cli(*COMMAND, "--out", "out")
    lines = [line.split() for line in printed.partition("Seeds")[0].splitlines() if re.search(r"\w", line)]
    markdown = Path("out/table.md").read_text("utf-8")
    latex = Path("out/table.tex").read_text("utf-8")
    assert len(lines) == 15
    assert words(markdown_cells(markdown)) == lines
    assert "$-$" in latex
    plain_latex = latex.replace("$-$", "-").replace(r"\_", "_").replace(r"\%", "%")
    assert words(latex_cells(plain_latex)) == lines
    assert re.findall(r"\\\w+rule", latex) == [r"\toprule", r"\midrule", r"\bottomrule"]

    assert cli(*COMMAND, "--table", "markdown")[1] == markdown
    assert cli(*COMMAND, "--table", "latex")[1] == latex
    status, _, error = cli(*COMMAND, "--table", "latex", "--json")
    assert (status, "Leave one out" in error) == (2, True)


def test_labels_stay_text():
    comparison = waimai.compare("tiny", arms={LABEL: {}, "two\nlines": {}}, seeds=2, settings={"minutes": 2})
    markdown = comparison.to_markdown()
    assert [cells[1] for cells in markdown_cells(markdown)[1:3]] == [LABEL, "two lines"]
    (note,) = re.findall(r"<p>([^<]*)</p>", render(markdown))
    assert f"paired with {LABEL}. * The interval" in unescape(note)

    latex = comparison.to_latex()
    assert [cells[1] for cells in latex_cells(latex)[1:3]] == [LABEL_IN_LATEX, "two lines"]
    assert f"paired with {LABEL_IN_LATEX}." in latex
