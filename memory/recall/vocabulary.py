"""Recall's word lists: stop words, generic words and synonyms."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These never say what a prompt is about: grammar, courtesy, and ways of referring to the past.
STOP_WORDS = _words("""
a about actually after again against ago agree agreed all already also always am an and another any anybody anyone
anything anyway approach are aren around as at be because been before being both but by can cannot cause caused causes
causing choose chose convention could couldn d deal decide decided decision did didn do does doesn doing don done
during each earlier either else even ever every everything few fix fixed fixes fixing for from further get gets
getting go goes going gone got had hadn happen happened happens has hasn have haven having he hello help her here hey
hi him his how however i idea if in instead into investigate is isn issue issues it its itself just keep keeps kept
kind know let like ll look looking looks m made make makes making many may maybe me might more most much must my
myself need needed needs neither never no nobody none nor not nothing now of off oh ok okay on once one only onto or
other others our ours out over own per perhaps pick picked please pretty previously problem problems quite rather re
really reason recall remember remind s said same saw say says see seeing seem seems seen sees settled shall she should
shouldn since so solve solved some somebody somehow someone something sometimes sort still such sure suspect t tell
than thank thanks that the their them then there these they thing things think this those though through to too tried
try under until up upon us use used uses using ve versus very via vs want wanted wants was wasn way we well went were
weren what whatever when where whether which while who whom whose why will with within without won would wouldn yeah
yes yet you your yours
""")

# These fit any subject, so they count for little whether they are found or missing.
_GENERIC_WORDS = _words("""
able actual add affect ahead allow almost along appear apply arrive ask available avoid away back bad become begin
behave behavior behaviour best better between big branch break bring broke broken build bump call case certain change
check class clean clear code come commit compare component condition consider constantly continue correct couple
create current data day description detail diff difference different directory down dozen easy end enough entire error
everywhere exact example expect explain extra fact fail failure far file find fine first folder follow front full
function general give good great guarantee half handle hard high hit huge hundred implement include inside item kick
large last later least leave less library likely line little long lot low machine main manage match matter mean merge
method minute miss mode move name near new next nice normal notice number occur often old open option own part
particular people place point possible pr present prevent project proper pull purpose push put quick random reach read
ready real recent relate relative remove repo repository request require resolve result return review rid right run
safe second send service set several show side similar simple situation small soon special specific start stay step
stop strange stuff suddenly summarise summarize suppose switch take test thousand three time today together tool
trouble turn two type understand unexpected update user usual value version wait warning week weird whole wire wonder
work worth write wrong
""")

# Each line is a group of programming words with one meaning that English stemming does not join.
_SYNONYMS = """
slow sluggish laggy latency delay
fast quick speed
stutter jank janky laggy choppy
hang freeze stuck unresponsive
flaky intermittent random sporadic
duplicate twice double dedupe
lose lost vanish disappear missing
delete remove erase erasure purge
cost bill charge expensive
big large huge
small tiny little
stale outdated old
crash die died dying
login signin logon
logout signout logged
auth authenticate authentication
config configuration settings
db database
prod production
repo repository
k8s kubernetes
postgres postgresql
js javascript
ts typescript
cert certificate
env environment
deps dependencies
memory ram oom
deploy deployment rollout
dialog modal popup
paging pagination
night nightly overnight
colour color
gap hole
limit quota
verify verification validate
max maximum
min minimum
build compile
image photo picture
docs documentation
start launch startup boot
store save persist
spike jump surge
"""
_ENDING = re.compile(r"(?:ing|ed|es|ly|s|d)$")


def _base_forms(word: str) -> set[str]:
    """The word, and what it may be an inflection of."""
    base = _ENDING.sub("", word)
    if base == word or len(base) < 3:
        return {word}
    return {word, base, f"{base}e", base[:-1] if base[-1] == base[-2] else base}


def synonyms(word: str) -> list[str]:
    forms = _base_forms(word)
    return [other for group in _SYNONYM_GROUPS if not forms.isdisjoint(group) for other in group if other not in forms]


_SYNONYM_GROUPS = [line.split() for line in _SYNONYMS.strip().split("\n")]

# Chinese and Japanese have no spaces, so their stop words are cut out of the text by a pattern.
CJK_STOP_WORDS = (
    "为什么|怎么样?|什么|哪里|如何|一下|一个|问题|修复|我们|帮我|上次|之前|[的了吗呢吧啊在是有和与我你它这那个请把给上]"
)


def is_generic(word: str) -> bool:
    return (word.isdigit() and len(word) < 3) or not _GENERIC_WORDS.isdisjoint(_base_forms(word))
