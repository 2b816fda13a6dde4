"""Conversations that go on, in the files and rows of each agent that can hold a fork."""

import importlib
import json
import tempfile
from datetime import timedelta
from pathlib import Path

from backup.store import Store
from fixtures.agents import codex, minimax_code, opencode
from fixtures.agents._minimax_code.sessions import display_messages
from fixtures.home import Home
from fixtures.script import START, Turn
from memory.readers import reader_for
from memory.replay.bundles import read_unit
from memory.replay.units import Unit

FORKING = ["claude-code", "codex", "gemini-cli", "minimax-code", "opencode", "pi", "qwen-code"]
_TRANSCRIPTS = {
    "claude-code": ".claude/projects/*/*.jsonl",
    "codex": ".codex/*sessions/**/*.jsonl",
    "gemini-cli": ".gemini/tmp/*/chats/*.jsonl",
    "minimax-code": ".minimax/v2/sessions/**/messages.jsonl",
    "pi": ".pi/agent/sessions/*/*.jsonl",
    "qwen-code": ".qwen/projects/*/chats/*.jsonl",
}
_HAS_HEADER = ("codex", "gemini-cli", "pi")


class Talk:
    """One agent on one machine, in a project below the home."""

    def __init__(self, machine, source, project="app"):
        self.machine, self.home, self.source = machine, machine.home, source
        self.project = self.home.path / project
        self.project.mkdir(parents=True, exist_ok=True)
        self._builder = importlib.import_module(f"fixtures.agents.{source.replace('-', '_')}")
        if source == "minimax-code":
            minimax_code.first_start(self.home, minimax_code.ROOT)

    def begin(self, prompt, hour=0, **turn):
        at = START + timedelta(hours=hour)
        return self._builder.add_conversation(self.home, self.project, [Turn(prompt, **turn)], at=at).id

    def go_on(self, id, prompt, hour, **turn):
        """Adds a turn to what is there, as the agent does."""
        turns, at = [Turn(prompt, **turn)], START + timedelta(hours=hour)
        if self.source == "opencode":
            opencode.add_conversation(self.home, self.project, turns, id=id, at=at, title=self._opencode_title(id))
            return
        with tempfile.TemporaryDirectory() as folder:
            scratch = Home(folder)
            told = self._builder.add_conversation(scratch, scratch.path / "app", turns, at=at)
            (file,) = scratch.path.glob(_TRANSCRIPTS[self.source])
            old, new = (json.dumps(str(path))[1:-1].encode() for path in (scratch.path / "app", self.project))
            lines = file.read_bytes().replace(old, new).replace(told.id.encode(), id.encode()).splitlines(keepends=True)
            transcript = self.transcript(id)
            self.home.append(transcript, b"".join(self._chained(transcript, lines[self.source in _HAS_HEADER :])))
            for side in (name for child in told.subagents for name in child.files if self.source == "claude-code"):
                self.home.write(transcript.parent / id / side.split("/", 4)[4], scratch.read(side))
            self._add_rows(scratch, id, prompt, at)

    def clean_up(self, id):
        """Deletes a conversation, as the agent's retention does."""
        if self.source == "opencode":
            with self.home.database(opencode.DATABASE) as db:
                for table, column in (("part", "session_id"), ("message", "session_id"), ("session", "id")):
                    db.execute(f"DELETE FROM {table} WHERE {column} = ?", [id])
        elif self.source == "minimax-code":
            self.home.wipe(self.transcript(id).parent)
            with self.home.database(minimax_code.DATABASE) as db:
                query = "SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE c.name = 'session_id'"
                for (table,) in db.execute(f"{query} AND t.type = 'table'").fetchall():
                    db.execute(f"DELETE FROM {table} WHERE session_id = ?", [id])
        else:
            self.transcript(id).unlink()

    def transcript(self, id):
        def is_its(path):
            beside = path.with_name("manifest.json")
            return id in beside.read_text("utf-8") if beside.exists() else id in path.name or f"{id[:8]}." in path.name

        (found,) = filter(is_its, self.home.path.glob(_TRANSCRIPTS[self.source]))
        return found

    def held(self):
        """The prompts of each conversation, by id, as a backup of the agent's folders alone finds them."""
        with tempfile.TemporaryDirectory() as folder:
            self.machine("backup", "--store", path := Path(folder, "store"))
            with Store.open(path) as store:
                ((machine, tip),) = store.tips().items()
                items = [(machine, one) for one in store.items(tip, sources=[self.source]) if one.item.conversation]
                content = read_unit(store, {machine: tip}, Unit(0, self.source, items, {}), reader_for(self.source))
        found = (copy.conversation for copies in content.copies.values() for copy in copies)
        talks = (one for one in found if one.messages and one.relation != "subagent")
        return {one.id: [message.text for message in one.messages if message.role == "prompt"] for one in talks}

    def _chained(self, transcript, lines):
        """The first new record names the last old one as its parent, where the agent keeps such a chain."""
        own, parent = ("id", "parentId") if self.source == "pi" else ("uuid", "parentUuid")
        tips = [record[own] for record in self.home.read_jsonl(transcript) if own in record]
        orphan = f'"{parent}":null'.encode()
        return [line.replace(orphan, f'"{parent}":"{tips[-1]}"'.encode()) for line in lines] if tips else lines

    def _add_rows(self, scratch, id, prompt, at):
        if self.source == "codex":
            with self.home.database(codex.STATE) as db:
                db.execute("UPDATE threads SET updated_at = ?, preview = ? WHERE id = ?", [at.timestamp(), prompt, id])
        elif self.source == "minimax-code":
            with self.home.database(minimax_code.database(minimax_code.ROOT)) as db:
                (file,) = scratch.path.glob(_TRANSCRIPTS[self.source])
                for message in display_messages(scratch.read_jsonl(file)):
                    minimax_code.show(db, id, message)
                query = "UPDATE local_runtime_sessions SET updated_at_ms = ? WHERE session_id = ?"
                db.execute(query, [at.timestamp() * 1000, id])

    def _opencode_title(self, id):
        with self.home.database(opencode.DATABASE) as db:
            return db.execute("SELECT title FROM session WHERE id = ?", [id]).fetchone()[0]


def share_one(fleet, source, **turn):
    """The id of a conversation that began on the first machine, with the prompt "one", and that all now have."""

    def step():
        first, *_ = [Talk(machine, source) for machine in fleet.machines]
        id = first.begin("one", **turn)
        fleet.sync()
        return id

    return fleet.prepare((source, repr(turn)), step)


def prompts_by_id(machine):
    listed = (one["id"] for one in machine.json("conversations") if one["relation"] != "subagent")
    shown = {id: machine.json("show", id)["messages"] for id in listed}
    return {id: [one["text"] for one in messages if one["role"] == "prompt"] for id, messages in shown.items()}
