"""Pieces of Markdown that the pages share."""


def table(headings, rows):
    return "\n".join([_row(headings), "|" + "---|" * len(headings), *map(_row, rows)])


def code_list(names):
    return ", ".join(f"`{name}`" for name in names)


def _row(cells):
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"
