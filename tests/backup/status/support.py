"""Reading the verdict as a user would."""

from tests.support import words_of


def found(hansard):
    """The kinds of what `status` has found, once each of its faces has been seen to agree."""
    status = hansard.json("status", expect=None)
    assert status["safe"] == (hansard("status", "--check", expect=None).code == 0) == (not status["concerns"])
    assert status["safe"] == all(notice["severity"] != "alarm" for notice in status["notices"])
    return [notice["kind"] for notice in status["notices"]]


def notice_of(hansard, kind):
    (notice,) = (one for one in hansard.json("status", expect=None)["notices"] if one["kind"] == kind)
    return notice


def follow(hansard, kind):
    """Run the command that a notice offers."""
    return run_advice(hansard, notice_of(hansard, kind)["command"])


def run_advice(hansard, command, expect=0):
    for part in command.split(" && "):
        words = [str(hansard.home.path / word[2:]) if word.startswith("~/") else word for word in words_of(part)]
        result = hansard(*words[1:], expect=expect)
    return result
