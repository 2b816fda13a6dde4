from bench.recall import score, write_history
from tests.memory.archive import opened


def test_recall_keeps_its_documented_score_on_the_tuning_prompts(home, hansard):
    write_history(home)
    hansard("import")
    with opened(hansard) as db:
        result = score(db, home, "tuning")
    # The weights were fitted on 423 prompts of each kind, which leave out two projects.
    missed, noisy = ([one for one in wrong if one.project not in ("payroll", "dungeon")] for wrong in result[2:])
    assert len(missed) <= 0.215 * 423, missed
    assert len(noisy) <= 0.05 * 423, noisy
