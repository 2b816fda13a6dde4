"""Why an offload left a conversation."""

from hansard.wording.text import tilde
from restore.offload.records import Candidate, WhyLeft

WHY_LEFT = {
    WhyLeft.IN_DATABASE: "kept in {agent}'s database, where a broken entry would stay",
    WhyLeft.NOT_KNOWN_SAFE: "it is not known what {agent} does when a conversation's files go",
    WhyLeft.LISTED_BY_APP: "an app would still list it, by {detail}",
    WhyLeft.OPEN: "open in {agent}",
    WhyLeft.NEEDED_BY_FORK: "its fork {detail} stays, and needs it",
    WhyLeft.LINKED: "{detail} is reached through a link, or by another agent too",
    WhyLeft.HARD_LINKED: "{detail} has another hard link, so removing it would free nothing",
    WhyLeft.NOT_STORED: "the store does not have {detail} as it is now",
    WhyLeft.NOT_ON_REMOTE: "the remote does not have {detail} as it is now",
    WhyLeft.CHANGED: "{detail} changed while this ran",
    WhyLeft.ERROR: "{detail}",
}


def why_left(candidate: Candidate) -> str:
    text = WHY_LEFT[candidate.why_left] if candidate.why_left else ""
    return text.format(agent=candidate.source.name, detail=tilde(candidate.detail))
