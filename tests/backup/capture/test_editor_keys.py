"""The editors keep chats and logins in one table, so whole-table checks cannot cover them."""

import pytest

from fixtures import agents
from fixtures.home import CANARY
from tests.support import not_under_wine


@not_under_wine("a folder has no birth time")
@pytest.mark.parametrize("name", ["cursor", "copilot-chat"])
def test_an_editors_lists_of_chats_come_back_and_its_logins_never_leave(hansard, home, name):
    built = agents.builder(name).build(home)
    databases = [path for path in home.files() if "workspaceStorage" in path and path.endswith("state.vscdb")]
    before = [home.rows(path, ["ItemTable"])["ItemTable"] for path in databases]
    hansard("backup")
    home.wipe(*built.folders)
    hansard("restore", "--yes")

    lists = [[row for row in rows if CANARY not in row["value"]] for rows in before]
    assert [home.rows(path, ["ItemTable"])["ItemTable"] for path in databases] == lists
    assert [len(rows) for rows in lists] == [1, 1]
    assert CANARY.encode() not in hansard.everything_stored()
