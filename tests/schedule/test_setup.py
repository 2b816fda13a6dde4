import os
import subprocess

import pytest

from fixtures.home import Home
from hansard.cli import setup
from tests.support import TRANSCRIPT, lines


def left_open(result):
    return [check["command"] for check in result["checklist"] if not check["done"]]


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setattr(setup, "can_ask", lambda: True)


def test_after_one_command_a_lost_laptop_comes_back_from_the_remote_and_the_key(hansard, home, tmp_path, run_job):
    options = ("--yes", "--remote", tmp_path / "nas", "--export-key", tmp_path / "key.txt")
    assert left_open(hansard.json("setup", *options)) == []
    assert os.name == "nt" or (tmp_path / "key.txt").stat().st_mode & 0o777 == 0o600
    home.append(TRANSCRIPT, lines(1))
    run_job()
    hansard("status", "--check")

    before = {path: path.read_bytes() for path in (tmp_path / "key.txt", hansard.context.config_file)}
    assert "All set" in hansard("setup", *options).out
    assert before == {path: path.read_bytes() for path in before}

    hansard.use(new := Home(tmp_path / "new"))
    hansard("restore", "--from", tmp_path / "nas", "--key", tmp_path / "key.txt")
    assert (new.path / TRANSCRIPT).read_bytes() == lines(3) + lines(1)


def test_with_no_terminal_and_no_options_it_backs_up_and_lists_the_rest(hansard, stand_ins):
    commands = ["hansard schedule install", "hansard remote add offsite LOCATION", "hansard key export"]
    assert left_open(hansard.json("setup")) == commands
    assert stand_ins.calls() == []


def test_a_step_that_fails_stays_open_and_the_others_are_done(hansard, stand_ins, tmp_path):
    stand_ins.only("cron")
    (stand_ins.state / "processes").write_text("1 sh\n")
    result = hansard.json("setup", "--yes", "--remote", tmp_path / "nas", expect=3)
    assert left_open(result) == ["hansard watch", "hansard key export"]


def test_another_key_is_never_overwritten(hansard, home, tmp_path):
    other = home.write("key.txt", "AGE-SECRET-KEY-1OTHER\n")
    result = hansard("setup", "--remote", tmp_path / "nas", "--export-key", other, expect=3)
    assert "[ ] Keep the key somewhere else: hansard key export" in result.out
    assert other.read_text() == "AGE-SECRET-KEY-1OTHER\n"


def test_a_dry_run_changes_nothing(hansard, tmp_path):
    before = set(hansard.home.path.rglob("*"))
    out = hansard("setup", "--yes", "--dry-run", "--remote", tmp_path / "nas", "--export-key", tmp_path / "key").out
    assert out.count("Would ") == 4
    assert set(hansard.home.path.rglob("*")) == before and not {"nas", "key"} & set(os.listdir(tmp_path))


def test_on_a_terminal_a_bad_answer_is_asked_again(hansard, home, tmp_path, terminal, no_trial):
    answers = ["", home.path / ".claude", f"'{tmp_path}/my nas' ", "~/no/such/key.txt", "~"]
    result = hansard("setup", "--no-recall", stdin="".join(f"{answer}\n" for answer in answers))
    assert "is not empty" in result.err and "there is no folder" in result.err and "All set" in result.out
    assert "same disk as the store" in result.err
    assert str(tmp_path / "my nas") in (home.path / "hansard-key.txt").read_text()


def test_a_key_that_was_only_shown_does_not_count_as_kept(hansard, tmp_path, terminal):
    out = hansard("setup", stdin=f"n\n{tmp_path}/nas\nshow\nn\nn\n").out
    assert "AGE-SECRET-KEY-1" in out and "[ ] Keep the key" in out and "[ ] Back up regularly" in out


def test_a_second_machine_is_asked_for_the_sheet(hansard, tmp_path, terminal):
    hansard("setup", "--no-schedule", "--no-recall", "--remote", tmp_path / "nas", "--export-key", tmp_path / "key.txt")
    hansard.use(Home(tmp_path / "second")).home.write(TRANSCRIPT, lines(1))
    out = hansard("setup", "--no-schedule", stdin=f"{tmp_path}/nas\n{tmp_path}/key.txt\nn\nn\n").out
    assert "hansard restore --from offsite" in out and "[x] The key has been exported" in out


def test_a_remote_that_only_the_shell_can_reach_is_found_out(hansard, tmp_path, monkeypatch):
    subprocess.run(["git", "init", "-q", "--bare", tmp_path / "host.git"], check=True)
    alias = {"COUNT": "1", "KEY_0": f"url.file://{tmp_path}/host.git.insteadOf", "VALUE_0": f"file://{tmp_path}/x.git"}
    for name, value in alias.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    result = hansard("setup", "--yes", "--remote", f"file://{tmp_path}/x.git", expect=3)
    assert "offsite: sent 1 snapshot" in result.out and "in the trial run, push failed" in result.err
    assert "All set" not in hansard("setup", expect=3).out
