"""The verdict and its notices, in a real browser."""

import os
import platform
import shutil
import tempfile
from pathlib import Path

import pytest

from backup.remotes.whereabouts import disk_of
from backup.schedule import manage
from fixtures.agents import claude_code
from fixtures.home import Home
from fixtures.script import Turn
from tests.schedule.stand_ins import StandIns
from tests.support import MEMORY, damage, posix_only, stored_item
from tests.web.support import running

pytestmark = posix_only
RULES = "A rule worth keeping.\n" * 20


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        yield StandIns(tmp_path_factory.mktemp("scheduler") / "stand-ins", patch)


@pytest.fixture(scope="module")
def app(tmp_path_factory, scheduler):
    """Root may read any file, so it runs the app without that power."""
    as_ordinary_user = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    if as_ordinary_user and not shutil.which("setpriv"):
        pytest.skip("setpriv is not installed")
    with running(Home(tmp_path_factory.mktemp("overview") / "ada"), through=as_ordinary_user) as app:
        yield app


@pytest.fixture
def home(app):
    for entry in app.home.path.iterdir():
        shutil.rmtree(entry, ignore_errors=True)
    return app.home


@pytest.fixture
def conversation(app, home, hansard):
    """One that is backed up, along with a memory."""
    conversation = claude_code.add_conversation(home, home.project("work/app"), [Turn("First words")])
    home.write(MEMORY, RULES)
    hansard("backup")
    app.indexed()
    return conversation


def press(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).first.click()


def verdict(page):
    page.goto("/")
    return page.inner_text("h1"), page.get_attribute(".verdict", "class").split()[-1]


def test_the_schedule_shows_and_so_does_a_scheduler_that_has_dropped_it(
    page, hansard, conversation, scheduler, monkeypatch
):
    monkeypatch.setattr(manage, "try_out", lambda context, job: ())
    hansard("schedule", "install", "--every", "6h")
    assert verdict(page) == ("Backed up on this machine", "good")
    assert page.locator("#schedule dd").all_inner_texts() == ["Every 6h", "Through systemd"]
    (scheduler.state / "enabled").unlink()
    assert verdict(page) == ("One thing needs attention", "warn")
    assert page.inner_text(".notices code") == "hansard schedule install"
    page.get_by_role("link", name="Show").click()
    assert page.get_attribute(":target", "id") == "schedule"
    hansard("schedule", "install")
    assert verdict(page)[1] == "good"


def test_a_file_that_the_user_may_not_read_is_an_alarm_until_it_is_stored(page, home, conversation):
    (locked := home.append(conversation.files[0], "\n")).chmod(0)
    page.goto("/")
    press(page, "Back up now")
    page.get_by_text("1 file could not be read").wait_for()
    assert verdict(page) == ("One thing needs attention", "bad")
    assert f"{locked.name}: permission denied" in page.inner_text(".notices p")
    assert ("incomplete" in page.inner_text("#backup"), page.get_by_text("Dismiss").count()) == (True, 0)
    locked.chmod(0o600)
    assert verdict(page)[1] == "bad"
    press(page, "Back up now")
    page.get_by_text("Saved snapshot 2").wait_for()
    assert verdict(page)[1] == "good"


def test_another_machines_snapshots_do_not_make_this_one_safe(page, app, home, hansard, tmp_path, monkeypatch):
    store = hansard.context.store_path
    hansard.use(laptop := Home(tmp_path / "laptop"))
    monkeypatch.setattr(platform, "node", lambda: "laptop")
    claude_code.add_conversation(laptop, laptop.project("work/app"), [Turn("On the road")])
    hansard("backup", "--store", store)
    app.indexed()
    assert verdict(page) == ("This machine is not backed up yet", "bad")
    assert page.inner_text(".notices code") == "hansard restore"

    hansard.use(home)
    monkeypatch.setattr(platform, "node", lambda: "desktop")
    claude_code.add_conversation(home, home.project("work/app"), [Turn("At the desk")])
    hansard("backup")
    app.indexed()
    laptop.wipe(".claude")
    assert verdict(page) == ("Backed up on this machine", "good")
    assert ("holds 1 conversation" in page.inner_text(".verdict"), page.get_by_text("desktop").count()) == (True, 0)
    with page.expect_navigation():
        page.get_by_role("link", name="laptop").click()
    assert page.locator("a.title").all_inner_texts() == ["On the road"]


def test_a_notice_leads_to_its_subject_and_can_be_dismissed(page, app, home, hansard, conversation):
    home.write(MEMORY, "Oops.\n")
    hansard("backup")
    app.indexed()
    assert verdict(page) == ("One thing needs attention", "warn")
    press(page, "Show", "link")
    assert "CLAUDE.md" in page.inner_text("h1")
    page.goto("/")
    press(page, "Dismiss")
    assert (page.inner_text("h1"), hansard.json("status")["notices"]) == ("Backed up on this machine", [])

    home.wipe(".claude/projects")
    hansard("backup")
    app.indexed()
    assert verdict(page) == ("One thing needs attention", "bad")
    press(page, "Show", "link")
    assert page.locator("a.title").all_inner_texts() == ["First words"]


def test_a_mild_notice_leaves_the_verdict_green(page, home, conversation):
    home.wipe(MEMORY)
    assert verdict(page) == ("Backed up on this machine", "good")
    assert "CLAUDE.md was deleted" in page.inner_text(".notices .mild")


def test_damage_cannot_be_dismissed_even_by_a_form_of_ones_own(page, app, hansard, conversation):
    damage(hansard, stored_item(hansard, conversation.files[0]).chunks[0].blob)
    assert (verdict(page)[1], page.get_by_text("Dismiss").count()) == ("bad", 0)
    id = hansard.json("status", expect=None)["notices"][0]["id"]
    assert app.ask("/dismiss", {"csrf": app.csrf, "id": id}).status == 400


def test_a_missing_store_is_pulled_back_rather_than_started_anew(page, home, hansard, conversation, tmp_path):
    hansard("remote", "add", "disk", tmp_path / "disk", "--plain")
    hansard("push")
    home.wipe(hansard.context.store_path)
    page.goto("/conversations")
    assert page.inner_text("h1") == "The store is missing"
    assert page.locator(".verdict button").all_inner_texts() == ["Pull it back", "Start a new history"]
    press(page, "Pull it back")
    page.get_by_text("Fetched 1 snapshot").wait_for()
    assert verdict(page) == ("Backed up on this machine", "good")


def test_only_a_remote_on_another_disk_is_headlined_off_site(page, home, hansard, conversation, tmp_path):
    hansard("remote", "add", "near", tmp_path / "near", "--plain")
    hansard("push")
    assert verdict(page) == ("Backed up on this machine", "good")
    assert "on the same disk as the store" in page.inner_text("#remotes")
    folders = (folder for folder in map(Path, ("/dev/shm", "/var/tmp")) if folder.is_dir())
    if not (other_disk := next((one for one in folders if disk_of(one) != disk_of(home.path)), None)):
        pytest.skip("there is no second file system")
    with tempfile.TemporaryDirectory(dir=other_disk) as far:
        hansard("remote", "add", "far", far, "--plain")
        hansard("push")
        assert verdict(page) == ("Backed up, here and off-site", "good")
    assert verdict(page)[0] == "Backed up on this machine"
