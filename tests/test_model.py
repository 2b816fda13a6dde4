"""Agents change files and rows at random, and a model says what Hansard must be able to give back.

In the first test two machines back up, restore, push, pull and forget. Whatever was once backed up and not forgotten
must come back exactly. In the second, one machine's store, remote and agents meet with mishaps. Whenever `status` says
that history is safe, a restore onto an empty machine must return all that the agents had at the last backup.

HANSARD_TEST_RUNS=200 makes a long run, and HANSARD_TEST_SEED another one.
"""

import itertools
import json
import os
import random
import shutil
import sqlite3
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from subprocess import CalledProcessError

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from backup.errors import HansardError
from backup.files import remove_tree
from fixtures.home import Home
from tests.backup.status.support import run_advice
from tests.support import damage, posix_only, stored_items

SEED, RUNS = int(os.environ.get("HANSARD_TEST_SEED", "1")), int(os.environ.get("HANSARD_TEST_RUNS", "4"))
DATABASE = ".local/share/opencode/opencode.db"
MEMORY = ".claude/CLAUDE.md"
SCHEMA = """
CREATE TABLE IF NOT EXISTS session (id TEXT PRIMARY KEY, title TEXT, time_updated INTEGER);
CREATE TABLE IF NOT EXISTS part (id TEXT PRIMARY KEY, session_id TEXT, time_updated INTEGER, data);
"""

machines = st.sampled_from(["ada", "bob"])
picks = st.integers(0, 1000)
FILE_CHANGES = ("start", "append", "tear", "rewrite", "truncate", "move", "delete", "remember", "wipe")
ROW_CHANGES = ("start rows", "insert", "update", "delete row", "delete rows")
changes = st.sampled_from(FILE_CHANGES + ROW_CHANGES)


@dataclass
class State:
    """What the agents of one home have."""

    files: dict
    rows: dict

    @classmethod
    def of(cls, home):
        rows = {}
        if (home.path / DATABASE).exists():
            with closing(sqlite3.connect(home.path / DATABASE)) as db:
                rows |= {row[0]: (row[0], row) for row in db.execute("SELECT * FROM session")}
                rows |= {row[0]: (row[1], row) for row in db.execute("SELECT * FROM part")}
        return cls(home.files(".claude"), rows)

    def without(self, forgotten):
        files = {path: data for path, data in self.files.items() if conversation_of(path) not in forgotten}
        return State(files, {key: row for key, row in self.rows.items() if row[0] not in forgotten})

    def conversations(self):
        return {*map(conversation_of, self.files), *(owner for owner, _ in self.rows.values())} - {None}


def conversation_of(path):
    return path.rpartition("/")[2].removesuffix(".jsonl") if path.endswith(".jsonl") else None


@dataclass
class Machine:
    home: Home
    id: str = ""
    snapshots: dict = field(default_factory=dict)  # number -> State
    pushed: int = 0  # its last snapshot on the remote
    pulled: int = 0  # the other machine's last snapshot in its store
    forgotten: set = field(default_factory=set)


def play(hansard, folders):
    class Model(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.folder, self.counter = next(folders), itertools.count(1)
            self.all = {name: Machine(Home(self.folder / name)) for name in ("ada", "bob")}
            self.forgotten_on_remote = set()
            self.run("ada", "remote", "add", "nas", self.folder / "nas")
            self.key = Home(self.folder).write("key.txt", self.run("ada", "key", "export").out)
            self.run("bob", "remote", "add", "nas", self.folder / "nas", "--key", self.key)
            for name in self.all:
                self.work(name, [("start", 0), ("start rows", 0), ("remember", 0)], True)

        def run(self, name, *arguments, expect=0):
            return hansard.use(self.all[name].home)(*arguments, expect=expect)

        def other(self, name):
            return self.all["bob" if name == "ada" else "ada"]

        @rule(name=machines, steps=st.lists(st.tuples(changes, picks), min_size=1, max_size=5), backup=st.booleans())
        def work(self, name, steps, backup):
            for change, pick in steps:
                act(self.all[name].home, change, pick, next(self.counter))
            if backup:
                self.back_up(name)

        @rule(name=machines)
        def back_up(self, name):
            machine = self.all[name]
            state = State.of(machine.home)
            snapshot = self.run(name, "backup", "--json").json["snapshot"]
            if snapshot:
                machine.snapshots[snapshot["number"]] = state
            else:
                last = machine.snapshots[max(machine.snapshots)]
                assert state.without(machine.forgotten) == last.without(machine.forgotten)
            machine.id = machine.id or self.run(name, "status", "--json").json["machine"]

        @rule(name=machines)
        def restore_in_place(self, name):
            machine = self.all[name]
            before = State.of(machine.home)
            assert self.run(name, "restore", "--yes", expect=None).code in (0, 3)
            after = State.of(machine.home)
            assert all(after.files[path].startswith(data) for path, data in before.files.items())
            assert before.rows.keys() <= after.rows.keys()
            saved = set().union(*(state.conversations() for state in machine.snapshots.values()))
            assert saved - machine.forgotten <= after.conversations()
            assert not self.run(name, "restore", "--json", "--dry-run", expect=None).json["problems"]

        @rule(name=machines)
        def pull(self, name):
            self.run(name, "pull", "--yes")
            self.all[name].pulled = self.other(name).pushed
            self.all[name].forgotten |= self.forgotten_on_remote

        @rule(name=machines)
        def push(self, name):
            machine = self.all[name]
            if self.forgotten_on_remote - machine.forgotten:
                self.pull(name)
            self.run(name, "push")
            machine.pushed = max(machine.snapshots)
            self.forgotten_on_remote |= machine.forgotten

        @rule(name=machines, pick=picks)
        def forget(self, name, pick):
            machine = self.all[name]
            saved = set().union(*(state.conversations() for state in machine.snapshots.values()))
            if candidates := sorted(saved - machine.forgotten):
                machine.forgotten.add(chosen := candidates[pick % len(candidates)])
                self.run(name, "forget", "--conversation", chosen, "--yes")

        @rule(name=machines, pick=picks, where=st.sampled_from(["own store", "other store", "remote"]))
        def check_one(self, name, pick, where):
            machine, other = self.all[name], self.other(name)
            if where == "own store":
                self.check(machine, machine, pick % max(machine.snapshots) + 1, machine.forgotten)
            elif where == "other store" and other.pulled:
                self.check(other, machine, pick % other.pulled + 1, other.forgotten)
            elif where == "remote" and machine.pushed:
                fresh = Machine(Home(self.folder / "fresh"))
                location = ("--from", self.folder / "nas", "--key", self.key)
                self.check(fresh, machine, pick % machine.pushed + 1, self.forgotten_on_remote, *location)

        def check(self, reader, owner, number, forgotten, *location):
            target = Home(self.folder / f"target-{next(self.counter)}")
            choice = ("--machine", owner.id, "--at", number, "--skip-gone", "--target", target.path)
            hansard.use(reader.home)("restore", *choice, *location)
            assert State.of(target) == owner.snapshots[number].without(forgotten)

        def teardown(self):
            for name, machine in self.all.items():
                for number in machine.snapshots:
                    self.check(machine, machine, number, machine.forgotten)
                self.run(name, "verify")
                stored = hansard.everything_stored()
                assert not [one for one in machine.forgotten if f"text of {one}".encode() in stored]
            shutil.rmtree(self.folder, ignore_errors=True)

    return Model


def act(home, change, pick, now):
    """One thing that an agent does. Each text names its conversation, so that it can be looked for."""
    new = f"{home.path.name}-conversation-{now:05d}"
    if change == "wipe":
        home.wipe(".claude" if pick % 2 else DATABASE)
    elif change == "remember":
        home.write(MEMORY, f"rule {now}\n" * (pick % 5))
    elif change in ROW_CHANGES:
        with home.database(DATABASE) as db:
            db.executescript(SCHEMA)
            act_on_rows(db, change, pick, now, new)
    else:
        paths = [path for path in home.files(".claude") if conversation_of(path)]
        path = paths[pick % len(paths)] if paths and change != "start" else f".claude/projects/a/{new}.jsonl"
        data = home.read(path) if path in paths else b""
        line = json.dumps({"at": now, "text": f"text of {conversation_of(path)}"}).encode() + b"\n"
        if change in ("move", "delete"):
            home.wipe(path)
        if change != "delete":
            results = {"tear": data + line[:-9], "rewrite": line + data[pick:], "truncate": data[:pick], "move": data}
            path = f".claude/projects/p{now}/{conversation_of(path)}.jsonl" if change == "move" else path
            home.write(path, results.get(change, data + line))


def act_on_rows(db, change, pick, now, new):
    sessions = [row[0] for row in db.execute("SELECT id FROM session")]
    if change == "start rows" or not sessions:
        db.execute("INSERT INTO session VALUES (?, 'title', ?)", (new, now))
        sessions = [new]
    session = sessions[pick % len(sessions)]
    data = (f"text of {session}", f"text of {session}".encode() + b"\xff", now / 7, None)[pick % 4]
    first = "(SELECT min(id) FROM part WHERE session_id = ?)"
    if change == "update":
        db.execute(f"UPDATE part SET data = ?, time_updated = ? WHERE id = {first}", (data, now, session))
    elif change == "delete row":
        db.execute(f"DELETE FROM part WHERE id = {first}", (session,))
    elif change == "delete rows":
        db.execute("DELETE FROM part WHERE session_id = ?", (session,))
        db.execute("DELETE FROM session WHERE id = ?", (session,))
    else:
        db.execute("INSERT INTO part VALUES (?, ?, ?, ?)", (f"part-{new}", session, now, data))


def test_whatever_was_backed_up_and_not_forgotten_comes_back_exactly(hansard, tmp_path):
    folders = (tmp_path / str(number) for number in itertools.count())
    run_state_machine_as_test(
        seed(SEED)(play(hansard, folders)),
        settings=settings(
            max_examples=RUNS,
            stateful_step_count=25,
            deadline=None,
            database=None,
            phases=[Phase.generate],  # shrinking would take hours, and the failing steps are printed anyway
            suppress_health_check=list(HealthCheck),
        ),
    )


class LinkedHome(Home):
    """A home as its agents see it, through links."""

    def files(self, relative=""):
        found = os.walk(self.path / relative, followlinks=True)
        files = sorted(Path(folder, name) for folder, _, names in found for name in names)
        return {self.relative(file): file.read_bytes() for file in files if file.exists()}

    def history(self):
        """Each file by its path, and each row of any table by its table and key."""
        held = {path: data for path, data in self.files(".claude").items() if data}
        if (self.path / DATABASE).exists():
            with closing(sqlite3.connect(self.path / DATABASE)) as db:
                for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                    held |= {f"{table} {row[0]}": row for row in db.execute(f"SELECT * FROM {table}")}
        return held


# These tell of a loss or a change for good. Only a dismissal is sure to clear them, and the model makes none.
LASTING_ALARMS = {"set-aside", "history-restarted", "vanished-tables"}


class UnluckyMachine:
    """After every step it asks for the verdict, and tests a good one by restoring."""

    def __init__(self, hansard, folder, rng, reached, *, plain):
        self.hansard, self.folder, self.rng, self.reached, self.plain = hansard, folder, rng, reached, plain
        self.home, self.remote, self.counter = LinkedHome(folder / "ada"), folder / "nas", itertools.count(1)
        self.backed_up = {}  # what the agents had at the last backup
        self.remote_harmed = None  # when, if no check can have seen it yet
        self.unhealed = set()  # the kinds of alarm that have been raised since the verdict was last good
        self.alarms = []  # of the last verdict
        self.proven = {}  # for the store and the remote, the last state from which a restore was tried
        self.run("remote", "add", "nas", self.remote, *(["--plain"] if plain else []))
        self.key = () if plain else ("--key", Home(folder).write("key.txt", self.run("key", "export").out))
        self.store = hansard.context.store_path
        self.work("start", "start", "start", "start rows", "insert", "remember")
        self.back_up()
        self.push()

    def run(self, *arguments):
        result = self.hansard.use(self.home)(*arguments, expect=None)
        print("$ hansard", *arguments, "->", result.code, "" if arguments[0] == "status" else result.out + result.err)
        assert "Traceback" not in result.err
        return result

    def work(self, *chosen):
        for change in chosen or self.rng.choices(FILE_CHANGES[:-1] + ROW_CHANGES, k=self.rng.randint(1, 3)):
            print("agent:", change)
            act(self.home, change, self.rng.randrange(1, 1000), next(self.counter))

    # What the user and the scheduler do.

    def back_up(self, *command):
        self.backed_up = self.home.history()
        self.run(*command or ["backup"])

    def push(self):
        self.run("push")

    def scheduled_run(self):
        self.back_up("schedule", "run")

    def repair(self):
        self.run("verify", "--repair")

    def verify_remote(self):
        self.run("verify", "--remote", "nas")

    def take_advice(self):
        """Running the commands that `status` offers must clear every alarm that can be cleared."""
        tried = set()
        for _ in range(4):
            alarms = [one for one in self.alarms if not (one["kind"] in LASTING_ALARMS and one["command"] in tried)]
            if not (commands := [one["command"] for one in alarms if not one["command"].startswith("hansard dismiss")]):
                break
            for command in dict.fromkeys(commands):
                result = run_advice(self.hansard.use(self.home), command, expect=None)
                print("$", command, "->", result.code, result.out + result.err)
            tried.update(commands)
            self.back_up()
            self.judge()
        assert {one["kind"] for one in self.alarms} <= LASTING_ALARMS

    # Mishaps.

    def flip_bit_in_store(self):
        self.spoil(self.store / "objects/pack", "*.pack", "flip")

    def flip_bit_in_live_chunk(self):
        """Most of a small pack is folders, so a bit that is chosen blindly seldom lies in what a restore needs."""
        self.back_up()
        with suppress(HansardError, LookupError, CalledProcessError):  # an earlier mishap is in the way
            live = [one for one in stored_items(self.hansard) if one.chunks and not one.item.gone]
            damage(self.hansard, self.rng.choice(live).chunks[-1].blob)

    def spoil_pack_index(self):
        self.spoil(self.store / "objects/pack", "*.idx", self.rng.choice(["flip", "truncate", "delete"]))

    def lose_pack(self):
        self.spoil(self.store / "objects/pack", "*.pack", self.rng.choice(["truncate", "delete"]))

    def lose_store(self):
        self.home.wipe(self.store)

    def flip_bit_in_remote(self):
        self.spoil_remote("flip")

    def truncate_remote_file(self):
        self.spoil_remote("truncate")

    def delete_remote_file(self):
        self.spoil_remote("delete")

    def empty_remote(self):
        self.remote_harmed = datetime.now(UTC)
        Home(self.folder).wipe(*self.remote.glob("*"))

    def wipe_folder(self):
        path = self.home.path / self.rng.choice([".claude", ".claude/projects", os.path.dirname(DATABASE)])
        print("wiped:", path)
        if path.is_dir() and not path.is_symlink():
            remove_tree(path)
        path.unlink(missing_ok=True)

    def link_to_other_disk(self):
        path = self.home.path / self.rng.choice([".claude", ".claude/projects", MEMORY, os.path.dirname(DATABASE)])
        if path.exists() and not path.is_symlink():
            print("linked:", path)
            (target := self.folder / "disk" / str(next(self.counter)) / path.name).parent.mkdir(parents=True)
            path.symlink_to(path.rename(target))

    def unplug_disk_for_a_backup(self):
        self.link_to_other_disk()
        self.work("start", "insert", "remember")
        if (disk := self.folder / "disk").exists():
            had = self.home.history()
            unplugged = disk.rename(self.folder / "unplugged")
            self.back_up()
            self.backed_up = had
            self.judge()
            unplugged.rename(disk)

    def rename_table(self):
        self.work("insert")
        with self.home.database(DATABASE) as db:
            db.execute(f"ALTER TABLE part RENAME TO part_v{next(self.counter)}")

    def start_new_folder(self):
        name, folder = f"conversation-{next(self.counter)}", self.rng.choice(["transcripts", "projects/a/threads"])
        self.home.write_jsonl(f".claude/{folder}/{name}.jsonl", [{"role": "user", "sessionId": name, "text": "Hi"}])

    def spoil_remote(self, how):
        self.remote_harmed = datetime.now(UTC)
        self.spoil(self.remote / "objects" if self.plain else self.remote, "*" if self.plain else "*.age", how)

    def spoil(self, folder, pattern, how):
        # By age, since names differ from run to run.
        files = sorted((file for file in folder.rglob(pattern) if file.is_file()), key=os.path.getmtime)
        which, where = self.rng.random(), self.rng.random()
        if files and (data := bytearray((file := files[int(which * len(files))]).read_bytes())):
            place = int(where * len(data))
            print(f"{how}: {file} at {place} of {len(data)}")
            file.chmod(0o600)
            if how == "delete":
                file.unlink()
            elif how == "truncate":
                file.write_bytes(data[:place])
            else:
                data[place] ^= 1
                file.write_bytes(data)

    # The invariant.

    def judge(self):
        status = self.run("status", "--json").json
        self.alarms = [one for one in status["notices"] if one["severity"] == "alarm"]
        kinds = {one["kind"] for one in self.alarms}
        print("safe:", status["safe"], "off-site:", status["off_site"], [one["message"] for one in self.alarms])
        assert status["safe"] == (not kinds)
        self.reached["safe" if status["safe"] else "not safe"] += 1
        self.unhealed |= kinds
        # An alarm that stays for good must not switch the test off for the rest of the run.
        if kinds <= LASTING_ALARMS:
            self.reached.update(f"healed {kind}" for kind in self.unhealed - kinds)
            self.unhealed = kinds
            self.prove(self.store)
            # `status` never reads a remote, so it answers for one only as of the last check that it reports.
            checked = status["checked"]["remotes"]["nas"]
            is_known = not self.remote_harmed or (checked and datetime.fromisoformat(checked) > self.remote_harmed)
            if status["off_site"] and is_known:
                self.reached["off-site after damage" if self.remote_harmed else "off-site"] += 1
                self.prove(self.remote, *self.key)

    def prove(self, location, *key):
        """Restore from `location` onto an empty machine, unless this very state has been tried."""
        state = (self.backed_up, Home(location).files())
        if self.proven.get(location) == state:
            return
        empty = LinkedHome(self.folder / "empty")
        # A store never widens an allowlist, so the user makes the same additions there.
        if (additions := self.hansard.use(self.home).context.config_file.with_name("allowlist.toml")).exists():
            empty.write(self.home.relative(additions), additions.read_bytes())
        result = self.hansard.use(empty)("restore", "--from", location, *key, "--yes", expect=None)
        restored = empty.history()
        wrong = {name: (had, restored.get(name)) for name, had in self.backed_up.items() if restored.get(name) != had}
        assert not wrong, f"the verdict was good, but {location} does not give this back\n{result.out}{result.err}"
        self.proven[location] = state
        remove_tree(empty.path)

    def suffer(self, mishap):
        print(f"--- {mishap.__name__}")
        self.work()
        for step in self.rng.choice([[], [self.back_up], [self.back_up, self.push]]):
            step()
        mishap(self)
        self.judge()
        usual = [self.back_up, self.scheduled_run, self.repair, self.push, self.work]
        checks = [self.verify_remote, self.scheduled_run] if "remote" in mishap.__name__ else [self.back_up]
        for step in (*self.rng.sample(usual, self.rng.randint(0, 1)), self.rng.choice(checks)):
            step()
            self.judge()


MISHAPS = (
    UnluckyMachine.flip_bit_in_store,
    UnluckyMachine.flip_bit_in_live_chunk,
    UnluckyMachine.spoil_pack_index,
    UnluckyMachine.lose_pack,
    UnluckyMachine.lose_store,
    UnluckyMachine.flip_bit_in_remote,
    UnluckyMachine.truncate_remote_file,
    UnluckyMachine.delete_remote_file,
    UnluckyMachine.empty_remote,
    UnluckyMachine.wipe_folder,
    UnluckyMachine.link_to_other_disk,
    UnluckyMachine.unplug_disk_for_a_backup,
    UnluckyMachine.rename_table,
    UnluckyMachine.start_new_folder,
)


@posix_only
def test_when_status_says_safe_an_empty_machine_gets_everything_back(hansard, tmp_path, monkeypatch):
    monkeypatch.setattr("backup.remotes.whereabouts.disk_of", lambda path: None)  # so the remote is off-site
    monkeypatch.setattr("hansard.routine.NETWORK_PAUSE", 0)
    monkeypatch.chdir(tmp_path)  # a scheduled run goes to the home, which is deleted afterwards
    reached, deck = Counter(), []
    for run in range(RUNS // 2):
        rng = random.Random(f"{SEED} {run}")
        machine = UnluckyMachine(hansard, tmp_path / str(run), rng, reached, plain=run % 2 == 1)
        for _ in range(7):
            # Dealt like cards, so that even a short run meets every mishap.
            deck = deck or rng.sample(MISHAPS, len(MISHAPS))
            machine.suffer(deck.pop())
            if rng.random() < 0.7:  # otherwise the next mishap comes on top of this one
                machine.take_advice()
        machine.take_advice()
        os.chdir(tmp_path)
        remove_tree(machine.folder)
    print(reached)
    assert {"safe", "not safe", "off-site after damage"} <= reached.keys()
    for alike in (
        ("damage", "pack-damaged", "store-missing"),
        ("remote-damaged", "remote-missing", "push-failing"),
        ("unknown-path", "unknown-tables"),
    ):
        assert any(reached[f"healed {kind}"] for kind in alike), alike
