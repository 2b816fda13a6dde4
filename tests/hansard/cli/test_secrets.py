from datetime import timedelta

import pytest

from fixtures.agents import claude_code, minimax_code
from fixtures.script import START, Shell, Turn, Write
from tests.support import words_of

KEY = "gh" + "p_" + "q7Lm2Xv9Tb4Rk8Wd" * 2 + "Zz10"
PASSWORD = "hunter" + "2345"


@pytest.fixture
def leaks(hansard, home):
    app, shop = home.project("app"), home.project("shop")
    pasted = [Turn(f"Push with {KEY} please", calls=[Shell("cat .env", f"GITHUB_TOKEN={KEY}\n")])]
    written = [Turn("Set it up", calls=[Write("db.yaml", f"password: {PASSWORD}\n"), Shell(f"gh auth {KEY}")])]
    told = (
        minimax_code.add_conversation(home, app, pasted),
        claude_code.add_conversation(home, shop, written, at=START + timedelta(hours=1)),
    )
    hansard("import")
    return told


def test_one_secret_is_listed_once_with_every_place_that_has_it(hansard, leaks):
    key, password = hansard.json("secrets")

    assert (key["kind"], key["masked"], password["masked"]) == ("github-token", "ghp_****Zz10", "password=****")
    assert [(place["conversation"], place["message"]) for place in key["places"] if place["message"]] == [
        (leaks[1].id, 3),
        (leaks[0].id, 2),
        (leaks[0].id, 1),
    ]
    assert hansard.json("secrets", "--limit", 1) == [key]
    assert [each["kind"] for each in hansard.json("secrets", "--project", "app")] == ["github-token"]


def test_a_password_on_a_command_line_stays_out_of_the_index(hansard, home):
    commands = [f"mysql -uroot -p{PASSWORD}", f"sshpass -p {PASSWORD} ssh db", f'docker login -p "{PASSWORD}"']
    claude_code.add_conversation(home, home.project("app"), [Turn("Log in", calls=list(map(Shell, commands)))])
    hansard("import")
    assert [secret["masked"] for secret in hansard.json("secrets")] == ["password=****"]
    assert PASSWORD.encode() not in b"".join(home.files(hansard.context.cache_dir).values())


def test_only_the_store_has_the_secrets_themselves(hansard, home, leaks):
    printed = [hansard(*command).out for command in (["secrets"], ["secrets", "--json"], ["conversations"])]
    printed += [hansard("show", each.id, "--json").out for each in leaks]
    index = b"".join(home.files(hansard.context.cache_dir).values())

    for secret in (KEY[4:-4], PASSWORD):
        assert secret not in "".join(printed)
        assert secret.lower().encode() not in index.lower()
        assert secret.encode() in hansard.everything_stored()


def test_the_printed_command_removes_the_secret(hansard, home, leaks):
    printed = hansard("secrets").out
    command = next(line for line in printed.splitlines() if line.startswith("  hansard forget"))

    assert "Rotate" in printed
    hansard(*words_of(command)[1:], "--yes")
    assert KEY.encode() not in hansard.everything_stored()
    assert hansard.json("secrets") == []


def test_a_secret_in_a_memory_goes_with_the_command_that_is_offered(hansard, home):
    home.write(".minimax/memory/user.md", f"My token is {KEY}\n")
    home.write(".claude/CLAUDE.md", f"My token is {KEY}\n")
    harmless = home.project("work/app", files={"CLAUDE.md": "Another file of the same name"})
    hansard.configure(f"projects = ['{harmless}']")
    hansard("backup")
    printed = hansard("secrets").out

    assert "memory/user.md" in printed
    command = next(line for line in printed.splitlines() if line.startswith("  hansard forget --memory"))
    hansard(*words_of(command)[1:], "--yes")
    assert b"Another file" in hansard.everything_stored()
    assert KEY.encode() not in hansard.everything_stored()


def test_a_secret_that_was_edited_out_of_a_memory_is_still_listed(hansard, home):
    for text in (f"{KEY}\n", f"{KEY}\nDB_PASSWORD={PASSWORD}\n", f"DB_PASSWORD={PASSWORD}\n"):
        home.write(".claude/CLAUDE.md", text)
        hansard("backup")

    versions = {each["kind"]: [place["version"] for place in each["places"]] for each in hansard.json("secrets")}
    assert versions == {"github-token": [2], "password": [None]}
    assert "CLAUDE.md, up to version 2" in hansard("secrets").out
    assert hansard.json("secrets", "--source", "codex") == []


def test_finding_none_is_said(hansard, leaks):
    result = hansard("secrets", "--source", "codex")

    assert (result.out, "Found no credentials within these filters" in result.err) == ("", True)
