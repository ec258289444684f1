"""A table as plain text, as GitHub's Markdown, or as LaTeX that needs no package. Names stay text in each."""

import re
from collections.abc import Callable, Mapping, Sequence

from srefuse.report.tables import Cell, Table, as_text

Cells = Sequence[Sequence[Cell]]  # the headings, then the rows

# An underscore within a word has no meaning in Markdown, and is left for readers of the source.
MARKDOWN_MARKS = re.compile(r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])")
LATEX_MARKS = {mark: f"\\{mark}" for mark in "&%$#_{}"}
LATEX_MARKS |= {mark: f"{{{mark}}}" for mark in "[]*"}  # at the start of a row, these would be arguments of \\
LATEX_MARKS |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
LATEX_MARKS |= {"<": r"\textless{}", ">": r"\textgreater{}", '"': r"\texttt{\char34}", "`": r"\textasciigrave{}"}
LATEX_MARKS |= {"Δ": r"$\Delta$"}
LATEX_LETTERS = 80  # about as many as fit across a page
LATEX_LIGATURES = re.compile(r"([-',])(?=\1)")


def render(cells: Cells, form: str, title: str = "", notes: Sequence[str] = ()) -> str:
    """A table in one of FORMS, with its title above and its notes below."""
    return FORMS[form](cells, title, [note for note in notes if note])


def render_parts(parts: Mapping[tuple[str, ...], Table], form: str, title: str = "") -> str:
    """The parts of a table, each under its key."""
    titles = [f"{title} ({', '.join(key)})" if title and key else title or ", ".join(key) for key in parts]
    return "\n\n".join(render(part.cells(), form, own) for own, part in zip(titles, parts.values(), strict=True))


def paragraph(lines: Sequence[str], form: str) -> str:
    """Sentences that stand outside a table."""
    escaped = {"text": _one_line, "markdown": _for_markdown, "latex": _for_latex}[form]
    return "\n".join(escaped(line) for line in lines if line)


def clear_mark(form: str) -> str:
    """The sentence that explains how a form marks a clear difference."""
    return f"{'*' if form == 'text' else 'Bold'} marks a 95% interval that leaves out 0."


def _text(cells: Cells, title: str, notes: Sequence[str]) -> str:
    return "\n".join(filter(None, [title, as_text(cells), *notes]))


def _markdown(cells: Cells, title: str, notes: Sequence[str]) -> str:
    def shown(cell: Cell) -> str:
        figure = _for_markdown(cell.text)
        return f"{f'**{figure}**' if cell.is_clear else figure} {cell.interval}".rstrip()

    headings, *rows = ([shown(cell) for cell in row] for row in cells)
    alignments = ["---:" if cell.is_number else "---" for cell in cells[0]]
    table = "\n".join(f"| {' | '.join(row)} |" for row in [headings, alignments, *rows])
    return "\n\n".join(filter(None, [title and f"**{_for_markdown(title)}**", table, _for_markdown(" ".join(notes))]))


def _latex(cells: Cells, title: str, notes: Sequence[str]) -> str:
    """A centred tabular. It is not a float, so it can be \\input into the text or into the author's own table."""

    def figure(cell: Cell) -> str:
        text = _signed(_for_latex(cell.text)) if cell.is_number else _for_latex(cell.text)
        return rf"\textbf{{{text}}}" if cell.is_clear else text

    # A page is narrow, so intervals stand under their figures, and a wide table's headings take two lines.
    headings = [[cell.text for cell in cells[0]]]
    if sum(max(len(cell.text) for cell in column) + 2 for column in zip(*cells, strict=True)) > LATEX_LETTERS:
        headings = [list(row) for row in zip(*map(_two_lines, headings[0]), strict=True)]
    rows = []
    for row in cells[1:]:
        rows.append([figure(cell) for cell in row])
        if any(cell.interval for cell in row):
            rows.append([cell.interval and rf"{{\scriptsize {_signed(cell.interval)}}}" for cell in row])
    alignments = "".join("r" if cell.is_number else "l" for cell in cells[0])
    lines = [r"\begin{center}\small", *[rf"{_for_latex(title)}\par\nobreak\smallskip"] * bool(title)]
    lines += [rf"\begin{{tabular}}{{{alignments}}}", r"\hline"]
    for block in ([list(map(_for_latex, row)) for row in headings if any(row)], rows):
        lines += [*(" & ".join(row) + r" \\" for row in block), r"\hline"]
    lines.append(r"\end{tabular}")
    lines += [rf"\par\nobreak\smallskip\footnotesize {_for_latex(' '.join(notes))}"] * bool(notes)
    return "\n".join([*lines, r"\end{center}"])


def _signed(figures: str) -> str:
    return re.sub(r"(?<![^\s\[])-(?=\d)", "$-$", figures)


def _two_lines(heading: str) -> tuple[str, str]:
    words = heading.split()
    halves = [(" ".join(words[:count]), " ".join(words[count:])) for count in range(len(words) or 1)]
    return min(halves, key=lambda lines: max(map(len, lines))) if len(heading) > 8 else ("", heading)


def _for_markdown(text: str) -> str:
    return MARKDOWN_MARKS.sub(r"\\\g<0>", _one_line(text))


def _for_latex(text: str) -> str:
    return LATEX_LIGATURES.sub(r"\1{}", _one_line(text).translate(str.maketrans(LATEX_MARKS)))


def _one_line(text: str) -> str:
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())


FORMS: dict[str, Callable[[Cells, str, Sequence[str]], str]] = {"text": _text, "markdown": _markdown, "latex": _latex}
SUFFIXES = {"markdown": ".md", "latex": ".tex"}
