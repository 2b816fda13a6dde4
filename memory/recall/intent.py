"""What a prompt wants, judged by its wording alone.

Faults recur, and reasons are asked for again, while a request for something new, or for a plain fact, seldom has its
answer in an old conversation. The patterns hold general phrases, and no word of any project's subject.
"""

import re
from typing import NamedTuple

_LOOKS_BACK = re.compile(
    r"\b(?:again|last time|before\?|earlier|previously|remind|remember|seen this|did(?:n't)? we|have we|decided?|agreed"
    r"|same (?:as|way)|like (?:we|the)|the way we|why (?:do we|don't|not|are we|is there|is \S+ (?:set|in))"
    r"|how (?:do|are|should) we|was the|caused)(?!\w)|上次|之前"
)
_WANTS_REASON = re.compile(
    r"\bwhat(?:'?s| is| are| does| do)\b[^.?]{1,80}\b(?:for|doing|do|about)(?:\W*$|\?| in\b)|\bcomes? from"
    r"|\b(?:ok|okay|safe|fine) to\b|\b(?:can|could) (?:i|we) just\b|\bshould i\b"
    r"|\bwhy\b[^.?]{1,80}\b(?:instead of|rather than|and not)\b"
)
_BY_ANALOGY = re.compile(r"\b(?:too(?!\s+\w)|as well|also|the same|like|the new|another|either)\b")
_TROUBLE = re.compile(
    r"\b(?:fix|fail\w*|\w*errors?|\w+exception|bug|broke\w*|crash\w*|stuck|hangs?|slow|flaky|wrong|missing|lost|stale"
    r"|keeps?|stop|prevent|too \w+|still|\w+n't|cannot|not|but|only|though)\b|修复|问题|错误|失败"
)
_COURTESY = r"(?:(?:please|now|also|ok|can you|could you|let's|we need to|i want to)\W{1,3}){0,4}"
# Verbs of repair, such as "fix", are left out because faults recur.
_CHANGE_VERBS = """
add allow break build bump change configure convert create delete deploy disable display document drop enable expire
export extract generate give hide highlight implement include install introduce let list log mask merge migrate
move open plot print push put refactor remove rename replace restart return rewrite run save schedule send set show sign
split start support swap switch translate update upgrade use write
"""
_ORDER = rf"{_COURTESY}(?:{'|'.join(_CHANGE_VERBS.split())})\b"
_LATER_ORDER = re.compile(rf"[.!] {_ORDER}")
_WANTS_NEW = re.compile(
    f"^{_ORDER}"
    # An unlisted verb shows by its article, as in "draw a chart".
    r"|^(?!(?:fix|is|why|what|got|in|on|after)\b)[a-z]+(?<!ing)(?<!ed)(?<!s) an? "
    # It states a wish, as in "we need a queue" or "the list should scroll".
    r"|\b(?:i'd like|(?:i|we) (?:need|want)|wants) an?\b"
    r"|^(?!how|what|why|where|which|when)[\w ]{1,40} should (?!i\b|we\b)"
)
_WANTS_FACT = re.compile(
    r"(?:who|where|which|when|how (?:long|many|much|often|big)|what (?!happens|is|was|are|do|did|if|can|should)\w+)\b"
    r"|.*[,.?] who\b"
)
_YES_OR_NO = re.compile(r"(?:can|does|do|is|are) (?!(?:i|we|you|it)\b)")


class Intent(NamedTuple):
    by_analogy: bool  # It wants something done as it was elsewhere.
    trouble: bool  # It reports a fault.
    looks_back: bool = False  # It refers to the past, or asks for the reason behind existing code.
    wants_new: bool = False
    wants_fact: bool = False
    wants_cause: bool = False
    yes_or_no: bool = False


def intent_of(prompt: str) -> Intent:
    prompt = prompt.lower().replace("\u2019", "'")
    by_analogy, trouble = bool(_BY_ANALOGY.search(prompt)), bool(_TROUBLE.search(prompt))
    if _LOOKS_BACK.search(prompt) or _WANTS_REASON.search(prompt):
        return Intent(by_analogy, trouble, looks_back=True)
    return Intent(
        by_analogy,
        trouble,
        # An order that follows the report of a fault is about that fault.
        wants_new=bool(_WANTS_NEW.search(prompt) or (not trouble and _LATER_ORDER.search(prompt))),
        wants_fact=bool(_WANTS_FACT.match(prompt)),
        wants_cause=prompt.startswith("why"),
        yes_or_no=bool(_YES_OR_NO.match(prompt)),
    )
