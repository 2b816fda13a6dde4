import os
from unittest import mock

import pytest

from backup.schedule import manage
from hansard import routine
from tests.schedule.stand_ins import stand_in_on_windows
from tests.schedule.stand_ins import stand_ins as stand_ins
from tests.support import TRANSCRIPT, lines


@pytest.fixture(autouse=True)
def contained(request, hansard, home, monkeypatch):
    """`schedule run` changes its process, which here is the test's."""
    if os.name == "nt":
        stand_in_on_windows(monkeypatch)
    else:
        request.getfixturevalue("stand_ins")
        monkeypatch.setattr(os, "setpriority", lambda *_: None)
    home.write(TRANSCRIPT, lines(3))
    monkeypatch.chdir(home.path)
    monkeypatch.setattr(routine, "NETWORK_PAUSE", 0)
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture
def no_trial(monkeypatch):
    """For tests of something else, since a trial starts a second Python."""
    monkeypatch.setattr(manage, "try_out", lambda context, job: ())


@pytest.fixture
def run_job(hansard):
    def run(*options, expect=0):
        with mock.patch.dict(os.environ):
            record = hansard.context.state_dir / "schedule/job.json"
            return hansard("schedule", "run", "--job", record, *options, expect=expect)

    return run
