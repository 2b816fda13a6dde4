"""Finds credentials in text, and takes them out.

Every indexed byte passes through here, and one regular expression with many branches manages about 10 MB/s. So each
pass looks for a rare literal, or for a long run of key characters, and only those places are examined. No pattern
looks further than a bounded distance or the end of its own word, which keeps hostile text linear.
"""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from memory.redaction.commands import command_password
from memory.redaction.keys import KEY_LINE, known_keys, private_key
from memory.redaction.named import CHINESE_NAME, SIGN, assignment, hinted
from memory.redaction.places import curl_password, header, url_password
from memory.redaction.spans import Span

REDACTED = "[redacted "  # how the text that stands for a credential begins
_SHORTEST = len("pwd=1234")


@dataclass(frozen=True, slots=True)
class Credential:
    """One credential, described without giving it away."""

    kind: str
    masked: str
    fingerprint: str  # the same wherever one secret appears


def redact(text: str) -> tuple[str, tuple[Credential, ...]]:
    """The text with `[redacted KIND]` for each credential, and one finding for each different one."""
    if len(text) < _SHORTEST:
        return text, ()
    raw = text.encode("ascii", "replace")  # one byte a character, so offsets hold for `text` too
    spans = known_keys(raw)
    lower = raw.lower()
    for pattern, examine in _PASSES:
        taken = 0
        match = pattern.search(lower)
        while match:
            if span := examine(text, match, taken):
                spans.append(span)
                taken = span.end
            match = pattern.search(lower, max(match.end(), taken))
    if not text.isascii():
        spans += filter(None, (hinted(text, name.end(), name[0]) for name in CHINESE_NAME.finditer(text)))
    if not spans:
        return text, ()
    pieces: list[str] = []
    findings: dict[str, Credential] = {}
    position = 0
    for span in _merged(spans):
        finding = _describe(text[span.start : span.end], span)
        findings.setdefault(finding.fingerprint, finding)
        pieces += text[position : span.start], f"{REDACTED}{span.kind}]"
        position = span.end
    return "".join(pieces) + text[position:], tuple(findings.values())


def _merged(spans: list[Span]) -> Iterator[Span]:
    """Overlapping spans become one, of the kind that starts first. On a tie a provider's key names it."""
    current, *rest = sorted(spans, key=lambda span: span.start)
    for span in rest:
        if span.start >= current.end:
            yield current
            current = span
        elif span.end > current.end:
            current = current._replace(end=span.end)
    yield current


def _describe(secret: str, span: Span) -> Credential:
    if span.kind == "private-key":
        # The first line alone, so that a key is the same whether it is whole, cut off or escaped.
        secret = "".join(KEY_LINE.findall(re.sub(r"\\+[nr]", " ", secret).replace("\\/", "/")))[:200]
        masked = span.label
    elif span.label:
        masked = f"{span.label}=****"
    else:
        masked = f"{secret[:4]}****{secret[-4:] if len(secret) >= 32 else ''}"
    return Credential(span.kind, masked, hashlib.sha256(secret.encode("utf-8", "replace")).hexdigest()[:10])


def _after_k(text: str, match: re.Match[bytes], taken: int) -> Span | None:
    if match["after"] is not None:
        return assignment(text, match, taken)
    if match["hook"]:
        return Span(*match.span("hook"), "webhook", "webhook")
    return private_key(text, match, taken)


def _after_dash(text: str, match: re.Match[bytes], taken: int) -> Span | None:
    return curl_password(text, match, taken) if match[1] else command_password(text, match)


# Each pattern starts with a literal, which is the one case that `re` scans for quickly. They read lower-cased text.
_PASSES = (
    (
        re.compile(
            rb"k(?:ey(?: block)?-----|(?:ey|(?<=tok)en)" + SIGN + rb"|(?:(?<=hooks\.slack)\.com/services|"
            rb"(?<=/api/webhook)s)/(?P<hook>[\w/-]{30,200}))"
        ),
        _after_k,
    ),
    (re.compile(rb"p(?:ass(?:word|wd|phrase)?|wd)" + SIGN), assignment),
    (re.compile(rb"cre(?:(?<=secre)t|dentials?)" + SIGN), assignment),
    (re.compile(rb"bearer ([\w.~+/-]{16,}=*)"), header),
    (re.compile(rb"""zation(?<=authorization)[\\"':=, \]]{1,8}(?:[a-z]{3,8} )?([\w.~+/-]{8,}=*)"""), header),
    (re.compile(rb"@(?=[\w\[$/{][^\s@/]{0,100}(?![^\s/\"'\\]))"), url_password),
    (
        re.compile(rb"""-(?:u(?:ser)? ["']?[\w.@-]{1,100}:([^\s"'\\]{4,200})|p(?<=[\s"]-p)|a(?<=[\s"]-a)\b)"""),
        _after_dash,
    ),
)
