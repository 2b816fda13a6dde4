"""Real agents on a laptop and a desktop, with other users and paths, kept in step by `hansard sync` alone."""

import pytest

from backup.sources import claude_code, qwen_code
from tests.agents.rig.seal import SETTINGS

AGENTS = ["claude-code", "codex", "gemini-cli", "minimax-code", "opencode", "pi", "qwen-code"]
REMOTE, KEY = "/opt/shared/remote", "/opt/shared/key.txt"
ORIGIN = "https://example.com/billing-api.git"
FOLDERS = {"ada": "work/billing-api", "lovelace": "code/billing"}
FACT, LATER_FACT = "Deploys happen on Tuesdays.", "Money is never a float."
# An agent without a memory of its own has its global instructions.
MEMORIES = {
    "claude-code": lambda project: f".claude/projects/{claude_code.folder_name(project)}/memory/MEMORY.md",
    "codex": lambda project: ".codex/AGENTS.md",
    "gemini-cli": lambda project: f".gemini/tmp/{project.rpartition('/')[2]}/memory/MEMORY.md",
    "minimax-code": lambda project: ".minimax/AGENTS.md",
    "opencode": lambda project: ".config/opencode/AGENTS.md",
    "pi": lambda project: ".pi/agent/AGENTS.md",
    "qwen-code": lambda project: f".qwen/projects/{qwen_code.folder_name(project)}/memory/MEMORY.md",
}


class Computer:
    def __init__(self, home, name):
        self.home, self.project = home, f"{home.path}/{FOLDERS[home.user]}"
        self.agent, self.memory = home.agent(name, FOLDERS[home.user]), home.outside(MEMORIES[name](self.project))

    def sync(self):
        return self.home.hansard("sync", "--json").json()

    def remember(self, fact):
        self.memory.parent.mkdir(parents=True, exist_ok=True)
        with self.memory.open("a") as file:
            file.write(f"- {fact}\n")

    def resume(self, conversation, word):
        """Returns the first word of each prompt that the model was sent, and the run."""
        run = self.agent.resume(conversation, f"{word} now: run `pwd; sleep 1`")  # Qwen Code can miss quick output
        assert self.project in run.sent("tool")[-1]
        return words_in(run), run


def words_in(run):
    return [turn.strip('"').split()[0] for turn in run.sent("user")]


@pytest.fixture
def computers(sealed_home):
    def make(name):
        laptop = sealed_home("ada")
        desktop = sealed_home("lovelace", shares_with=laptop)
        laptop.sh(
            f"git init -q {FOLDERS['ada']}; cd {FOLDERS['ada']}; echo 1 > a.py; git add .;"
            "git -c user.name=Ada -c user.email=ada@example.com commit -qm Start;"
            f"git clone -q --bare . /opt/shared/billing.git; git remote add origin {ORIGIN};"
            f"hansard remote add nas {REMOTE}; hansard key export > {KEY}"
        )
        desktop.sh(
            f"git clone -q /opt/shared/billing.git {FOLDERS['lovelace']};"
            f"git -C {FOLDERS['lovelace']} remote set-url origin {ORIGIN}; hansard remote add nas {REMOTE} --key {KEY}"
        )
        if name == "minimax-code":  # A sync merges only into a database that it has made.
            desktop.agent(name, "elsewhere").new("Her own")
        return Computer(laptop, name), Computer(desktop, name)

    return make


@pytest.mark.parametrize("name", AGENTS)
def test_a_conversation_goes_there_and_back_and_is_then_continued_on_both(computers, name):
    laptop, desktop = computers(name)
    id = laptop.agent.new("Marmalade first: run `echo one`").id
    laptop.remember(FACT)
    laptop.sync()

    desktop.sync()
    words, run = desktop.resume(id, "Quince")
    assert (words, run.model_saw(FACT)) == (["Marmalade", "Quince"], True)
    desktop.remember(LATER_FACT)
    desktop.sync()

    laptop.sync()
    words, run = laptop.resume(id, "Damson")
    assert (words, run.model_saw(LATER_FACT)) == (["Marmalade", "Quince", "Damson"], True)

    desktop.resume(id, "Sloe")  # without a sync, so it knows nothing of the last turn
    for computer in (laptop, desktop, laptop):
        computer.sync()
    assert [computer.sync()["steps"] for computer in (desktop, laptop)] == [[], []]
    (fork,) = [one for one in laptop.home.hansard("conversations", "--json").json() if one["relation"] == "fork"]
    assert fork["parent"] == id
    assert "(fork)" in laptop.agent.list()
    for computer in (laptop, desktop):
        assert computer.resume(id, "Medlar")[0] == ["Marmalade", "Quince", "Damson", "Medlar"]
        assert computer.resume(fork["id"], "Rowan")[0] == ["Marmalade", "Quince", "Sloe", "Rowan"]


def test_codex_loses_no_turn_to_a_sync_that_runs_while_it_is_open(computers):
    laptop, desktop = computers("codex")
    id = laptop.agent.new("Marmalade first").id
    laptop.sync()
    desktop.sync()
    desktop.resume(id, "Quince")
    desktop.sync()

    # Each call has its own table of processes, so the sync is started from within, while Codex waits for a prompt.
    sync = f"!{SETTINGS}/bin/hansard sync > ~/sync.txt 2>&1; echo synced-$?"
    steps = ["wait:Done: Marmalade", sync, "wait:synced-0"]
    laptop.agent.tui(*steps, "Damson while open", "wait:Done: Damson", "sleep:2", args=["resume", id])

    assert "it is open in a running Codex" in laptop.home.outside("sync.txt").read_text()
    (fork,) = {step["conversation"] for step in laptop.sync()["steps"] if step["action"] == "write"}
    assert laptop.resume(id, "Medlar")[0] == ["Marmalade", "Quince", "Medlar"]
    assert [word for word in laptop.resume(fork, "Rowan")[0] if word.isalpha()] == ["Marmalade", "Damson", "Rowan"]
