import pytest

from bench.recall import PARTS, prompts, score, write_history
from fixtures.script import Turn
from memory.recall.prompt import recall_for
from memory.recall.scope import RecallScope
from tests.memory.archive import opened, talk

# For each part: the most answers that may be missed, and the most other prompts that may get output.
LIMITS = {
    "tuning": (94, 18),
    "tuning-elsewhere": (8, 0),
    "reworded": (117, 20),
    "held-out": (81, 8),
    "held-out-elsewhere": (4, 0),
}
QUESTION = "Why does the quillon exporter deadlock at midnight?"
CAUSE = "It hung as the quillon cache kept an expired lease."
PADDING = "Nothing else needed to change, and the tests pass. " * 5


def test_recall_keeps_its_documented_scores(home, hansard):
    for history, parts in PARTS.items():
        write_history(home, history)
        hansard("import")
        with opened(hansard) as db:
            for part in parts:
                # Only counts are compared, so that a failure shows no held-out prompt to tune on.
                result = score(db, home, part)
                missed, noisy = len(result.missed), len(result.noisy)
                most_missed, most_noisy = LIMITS[part]
                assert missed <= most_missed, part
                assert noisy <= most_noisy, part
                if part == "tuning":
                    # The first release promised this much on the 423 answers outside these two projects.
                    first = [one for one in result.missed if one.project not in ("payroll", "dungeon")]
                    assert len(first) <= 0.215 * 423, first


def test_held_out_prompts_ask_about_projects_that_tuning_never_sees():
    tuned, held_out = ({prompt.project for prompt in prompts(part)} for part in ("tuning", "held-out"))
    assert held_out
    assert not tuned & held_out


@pytest.mark.parametrize("times_discussed", [1, 5])
def test_a_recurring_fault_is_recalled_but_a_new_request_in_its_words_is_not(home, hansard, times_discussed):
    for n in range(times_discussed):
        talk(home, Turn(QUESTION, f"Look {n}. {PADDING}{CAUSE}"))
    hansard("import")
    with opened(hansard) as db:
        scope = RecallScope(db, str(home.path / "work/app"), "new")
        for prompt in (
            "the quillon exporter deadlocks at midnight",
            "The quillon exporter deadlock is back at midnight, why? run `cat tariff.py` run `sh check.sh`",
            "The quillon exporter hangs in a deadlock. Write a regression test first.",
        ):
            assert CAUSE in "".join(recall_for(scope, prompt).lines), prompt
        assert recall_for(scope, "draw a chart for the quillon exporter") is None
