"""Hostile text as HTML. This is the only module that makes any: all else is escaped by the templates."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup, escape

from memory.index.records import Snippet
from memory.index.snippets import Highlighter

# Parsing takes about a second a megabyte, and far more for some shapes. Longer text is shown as it is.
MAX_MARKDOWN = 100_000
# A named host on the web. This machine's own servers would be sent the app's cookie.
_FOLLOWED = re.compile(r"(?i)https?://(?:[a-z0-9_-]+\.)+(?!localhost\b)[a-z][a-z0-9-]*(?::\d+)?(?:[/?#]|$)")
_CHANGES = {"+": "ins", "-": "del"}


def markdown(text: str, highlighter: Highlighter | None = None) -> Markup:
    if len(text) <= MAX_MARKDOWN and _most_cells(text) <= len(text):
        tokens = _PARSER.parse(text)
        if all(token.level < _PARSER.options["maxNesting"] - 1 for token in tokens):  # deeper text would be dropped
            return Markup(_PARSER.renderer.render(tokens, _PARSER.options, {"highlighter": highlighter}))
    return Markup('<pre class="plain">{}</pre>').format(marked(text, highlighter))


def marked(text: str, highlighter: Highlighter | None = None) -> Markup:
    return _with_marks(text, highlighter.ranges(text)) if highlighter else escape(text)


def snippet(found: Snippet) -> Markup:
    return _with_marks(found.text, found.highlights)


def diff(text: str, highlighter: Highlighter | None = None) -> Markup:
    lines = []
    for line in text.removeprefix("@@\n").replace("\r\n", "\n").removesuffix("\n").split("\n"):
        tag = _CHANGES.get(line[:1], "span")
        opening = 'span class="hunk"' if line.startswith("@@") else tag
        sign = line[:1] if line[:1] in ("+", "-", " ") else ""
        lines.append(f"<{opening}>{sign and f'<i>{sign}</i>'}{marked(line[len(sign) :], highlighter)}\n</{tag}>")
    return Markup(f'<pre class="diff">{"".join(lines)}</pre>')


def ticks(text: str) -> Markup:
    """A message written for the terminal, with its `commands` as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def style_sheet(css: str) -> Markup:
    """For our own files only, since nothing in it is escaped."""
    return Markup(f"<style>{css}</style>")


def _most_cells(text: str) -> int:
    """A table's short rows are filled up, so a few kilobytes could make megabytes."""
    cells = columns = 0
    for line in text.replace("\r\n", "\n").replace("\r", "\n").split("\n"):
        if not (marks := line.strip(" \t")):
            columns = 0
        elif not marks.strip("|-:> \t"):
            columns = max(columns, marks.count("|"))
        cells += columns
    return cells


def _with_marks(text: str, ranges: Iterable[tuple[int, int]]) -> Markup:
    parts, done = [], 0
    for start, end in ranges:
        parts.append(f"{escape(text[done:start])}<mark>{escape(text[start:end])}</mark>")
        done = end
    return Markup("".join(parts)) + text[done:]


class _Renderer(RendererHTML):
    """Each public method is the rule for the tokens of its name."""

    def text(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return str(marked(tokens[idx].content, env["highlighter"]))

    def code_inline(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return f"<code>{self.text(tokens, idx, options, env)}</code>"

    def fence(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        if tokens[idx].info.strip() in ("diff", "patch"):
            return str(diff(tokens[idx].content, env["highlighter"]))
        return f"<pre>{self.code_inline(tokens, idx, options, env)}</pre>"

    code_block = fence

    def image(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        token = tokens[idx]
        shown = Markup('<span class="unlinked" title="{}">[image{}]</span>')
        return str(shown.format(str(token.attrs["src"])[:300], token.content and f": {token.content}"))

    def link_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        address = str(tokens[idx].attrs["href"])
        if _FOLLOWED.match(address):
            return f'<a href="{escape(address)}" rel="noopener noreferrer" target="_blank">'
        return f'<a class="unlinked" title="{escape(address[:300])}">'

    def heading_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        """Below the page's own headings."""
        token = tokens[idx]
        return f"<{'/' * (token.nesting < 0)}h{min(int(token.tag[1]) + 2, 6)}>"

    heading_close = heading_open

    def td_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        """The content security policy allows no `style`."""
        token = tokens[idx]
        side = str(token.attrs.get("style", "")).removeprefix("text-align:")
        return f'<{token.tag} class="{side}">' if side in ("right", "center") else f"<{token.tag}>"

    th_open = td_open


_PARSER = MarkdownIt("commonmark", {"html": False, "breaks": True}, renderer_cls=_Renderer)
# The definitions of references are not shown, and so could hide text.
_PARSER.enable(["table", "strikethrough"]).disable("reference")
