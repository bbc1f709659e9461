"""Lays out the first rows of a result. Their control characters are already spelled out."""

from html import escape
from unicodedata import category, east_asian_width

# Its name, its type, and whether it holds numbers.
Column = tuple[str, str, bool]
Row = list[str | None]


def as_text(columns: list[Column], rows: list[Row], footer: str) -> str:
    if not columns:
        return footer
    names, types, are_numbers = zip(*columns, strict=True)
    lines = [names, types, *(["NULL" if cell is None else cell for cell in row] for row in rows)]
    widths = [max(map(_width, cells)) for cells in zip(*lines, strict=True)]

    def rule(left: str, middle: str, right: str) -> str:
        return left + middle.join("─" * (width + 2) for width in widths) + right

    drawn = ["│ " + " │ ".join(map(_padded, line, widths, are_numbers)) + " │" for line in lines]
    body = [rule("├", "┼", "┤"), *drawn[2:]] if rows else []
    return "\n".join([rule("┌", "┬", "┐"), *drawn[:2], *body, rule("└", "┴", "┘"), footer])


def as_html(columns: list[Column], rows: list[Row], footer: str) -> str:
    def line(tag: str, contents: list[str]) -> str:
        cells = (
            f'<{tag} style="text-align: {"right" if is_number else "left"}; white-space: pre">'
            f"{content}</{tag}>"
            for content, (_, _, is_number) in zip(contents, columns, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    head = line("th", [f"{escape(name)}<br><small>{escape(ty)}</small>" for name, ty, _ in columns])
    body = "".join(
        line("td", ["<i>NULL</i>" if cell is None else escape(cell) for cell in row])
        for row in rows
    )
    # Without these classes, a notebook typesets what stands between two dollar signs.
    start = '<table class="tex2jax_ignore mathjax_ignore">'
    table = f"{start}<thead>{head}</thead><tbody>{body}</tbody></table>" if columns else ""
    return f"{table}<p>{escape(footer)}</p>"


def _padded(text: str, width: int, is_number: bool) -> str:
    padding = " " * (width - _width(text))
    return padding + text if is_number else text + padding


def _width(text: str) -> int:
    visible = (c for c in text if category(c) not in ("Mn", "Me", "Cf"))
    return sum(2 if east_asian_width(c) in ("W", "F") else 1 for c in visible)
