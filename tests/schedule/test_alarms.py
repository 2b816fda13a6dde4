"""An unattended run tells of what `status` would show, even when the run itself went well."""

from datetime import timedelta

import pytest
from freezegun import freeze_time

from tests.schedule.stand_ins import on_failure_tells
from tests.support import TRANSCRIPT, damage, lines, stored_item

pytestmark = pytest.mark.usefixtures("no_trial")


@pytest.fixture
def told(hansard, home):
    """Each message that `on_failure` has been given."""
    hansard.configure(on_failure_tells(home))
    home.write(".codex/AGENTS.md", "stays")
    home.write("told", "")
    hansard("schedule", "run")
    return lambda: home.read("told").decode().splitlines()


@pytest.mark.parametrize("options", [(), ("--no-push",)], ids=["scheduled", "from a hook"])
def test_a_wipe_is_told_at_once_and_then_daily_until_it_is_dismissed(hansard, home, told, options):
    with freeze_time(ignore=["_pytest", "subprocess", "selectors"]) as clock:
        home.wipe(".claude")
        assert "claude-code lost 1 item" in hansard("schedule", "run", *options).out
        hansard("schedule", "run", *options)
        assert told() == hansard("status", "--check", expect=1).out.splitlines()
        clock.tick(timedelta(hours=25))
        hansard("schedule", "run", *options)
        assert len(told()) == 2
        hansard("dismiss", "wipe")
        clock.tick(timedelta(hours=25))
        hansard("schedule", "run", *options)
        assert len(told()) == 2


def test_damage_that_no_step_has_met_or_could_repair_is_told(hansard, home, told):
    home.write(".claude/projects/p/other.jsonl", lines(1, 7))
    home.wipe(TRANSCRIPT)
    hansard("schedule", "run")
    assert told() == []
    damage(hansard, stored_item(hansard, TRANSCRIPT).chunks[0].blob)
    hansard("schedule", "run", expect=None)
    assert "s1.jsonl" in "".join(told())


def test_a_mild_notice_is_not_told(hansard, home, told):
    home.wipe(".codex/AGENTS.md")
    home.write(".codex/config.toml", "")
    hansard("schedule", "run")
    assert (told(), hansard.json("status")["notices"][0]["kind"]) == ([], "deleted")


def test_setup_is_not_all_set_while_an_alarm_stands(hansard, home, told, tmp_path):
    home.wipe(".claude")
    out = hansard("setup", "--yes", "--remote", tmp_path / "disk", "--export-key", tmp_path / "key").out
    assert "[x] Pushed to offsite (on the same disk as the store)" in out
    assert "[ ] claude-code lost 1 item" in out
    assert "All set" not in out
