"""Three machines whose user does things in a seeded order, and what must be true of them afterwards.

Every line and every prompt that is typed is a word that occurs only once, so the model needs no merge of its own.
"""

import itertools
import os
import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import freezegun

from backup.sources.claude_code import folder_name
from tests.killing import run_in_child
from tests.sync.fleet import FleetMachine
from tests.sync.talk import Talk

# Label, user, where the project is, and by how many hours the clock is wrong.
MACHINES = (("laptop", "ada", "app", 0), ("desktop", "ada-lovelace", "src/money", -30), ("server", "root", "w/x", 7))
MEMORIES = (".claude/CLAUDE.md", ".claude/projects/{project}/memory/MEMORY.md", ".codex/memories/note.md")
# Beside these, deleting one memory is no wipe.
_UNTOUCHED = (".claude/AGENTS.md", ".claude/projects/{project}/memory/other.md", ".codex/memories/other.md")
_ORIGIN = "https://example.com/acme/billing.git"


@dataclass(eq=False)
class Seat:
    machine: FleetMachine
    talk: Talk
    skew: int
    is_offline: bool = False
    has_to_agree: bool = False
    conflicts: tuple[str, ...] = ()  # the memories that its last sync named
    cleaned_up: set[str] = field(default_factory=set)  # the first prompts of what its agent has deleted any side of
    offloaded: set[str] = field(default_factory=set)  # likewise, of what was offloaded here
    typed: set[tuple[str, ...]] = field(default_factory=set)

    def path(self, memory):
        return memory.format(project=folder_name(str(self.talk.project)))

    def lines(self, memory):
        text = self.machine.read(self.path(memory))
        return None if text is None else text.split()


class Model:
    """Each public method that takes a seat is a thing that can happen there."""

    def __init__(self, fleet, clock, seed, source):
        self.fleet, self.random, self.seats = fleet, random.Random(seed), []
        self._clock, self._numbers, self._hours = clock, itertools.count(1), {}
        self.seen = Counter()  # what the syncs did
        self.live = defaultdict(set)  # by memory, the lines that nobody has replaced or deleted
        self.replaced = defaultdict(set)
        self.deleted = {}  # by memory, whether its last deletion knew of every line and nobody has written since
        self.backed_up = set()
        self.roots = {}  # by its first prompt, the id that a conversation began with
        self.forgotten = set()
        for label, user, project, skew in MACHINES:
            machine = fleet.add(label, user, mounted=True)
            machine.home.project(project, remote=_ORIGIN)
            self.seats.append(Seat(machine, Talk(machine, source, project), skew))
        first = self.seats[0]
        # Only a conversation tells which project a folder of memories belongs to.
        Talk(first.machine, "claude-code", MACHINES[0][2]).begin("unrelated", hour=-100)
        for memory in (*_UNTOUCHED, *MEMORIES):
            self._write(first, memory, self._new_lines(memory, 6))
        self.begin(first)
        for seat in self.seats:
            self.sync(seat)
        self.seen.clear()

    def part_ways(self):
        """An opening that leads to a merge, a conflict, a deletion and a fork, whatever the seed."""
        one, other = self.random.sample(self.seats, 2)
        merged, disputed, deleted = self.random.sample(MEMORIES, 3)
        self.delete(one, deleted)
        for seat in (one, other):
            self.append(seat, merged)
            self.edit(seat, disputed, place=0)
            self.go_on(seat)
        self.sync(one)
        self.sync(other)
        assert len(self.held(other)) == 2, "the conversation did not fork"

    def append(self, seat, memory=None):
        memory = memory or self.random.choice(MEMORIES)
        lines = seat.lines(memory)
        self._write(seat, memory, [*(lines or ()), *self._new_lines(memory, 1 if lines else 8)])

    def edit(self, seat, memory=None, place=None):
        memory = memory or self.random.choice(MEMORIES)
        if lines := seat.lines(memory):
            place = self.random.randrange(-2, 3) if place is None else place
            self.live[memory].discard(lines[place])
            self.replaced[memory].add(lines[place])
            (lines[place],) = self._new_lines(memory, 1)
            self._write(seat, memory, lines)

    def resolve(self, seat):
        """Keeps the text here, which gives up the lines of the others that this machine has heard of."""
        for memory in [memory for memory in MEMORIES if memory in seat.conflicts and seat.lines(memory)]:
            print("  keeps its own", memory)
            path = seat.machine.home.path / seat.path(memory)
            # It is refused if the conflict has ended since the sync that named it.
            if self._run(seat, "memory", "resolve", path, "--mine", codes=(0, 2)).code == 0:
                kept, stored = set(seat.lines(memory)), seat.machine.use().everything_stored()
                self.live[memory] = {line for line in self.live[memory] if line in kept or line.encode() not in stored}
                self.replaced[memory] -= kept
                self.seen["resolved"] += 1
                self._write(seat, memory, seat.lines(memory))

    def delete(self, seat, memory=None):
        memory = memory or self.random.choice(MEMORIES)
        if lines := seat.lines(memory):
            print("  deletes", memory)
            # Where a machine has another text, that may be an edit which beats the deletion.
            self.deleted[memory] = all(other.lines(memory) == lines for other in self.seats)
            self.live[memory] -= set(lines)
            seat.machine.home.wipe(seat.path(memory))

    def begin(self, seat):
        prompt, hour = self._prompt(seat)
        self.roots[prompt] = seat.talk.begin(prompt, hour)
        seat.typed.add((prompt,))
        return prompt

    def go_on(self, seat):
        if held := self.held(seat):
            # Mostly the oldest conversation or a fork of it, so that machines often continue the same one.
            ids = sorted(held, key=held.get)
            id, (prompt, hour) = ids[min(self.random.choices(range(len(ids)), k=2))], self._prompt(seat)
            if seat.talk.source == "opencode":  # which would itself sort the turn before the one that it answers
                hour = self._hours[prompt] = max(hour, self._hours[held[id][-1]] + 0.5)
            print("  continues", id, held[id], "with", prompt)
            seat.talk.go_on(id, prompt, hour)
            seat.typed.add((*held[id], prompt))

    def clean_up(self, seat):
        if len(held := self.held(seat)) > 1:
            self.back_up(seat)
            id = self.random.choice(sorted(held))
            print("  cleans up", id, held[id])
            seat.talk.clean_up(id)
            seat.cleaned_up.add(held[id][0])

    def offload(self, seat):
        """What goes is exactly what was asked for, and a restore does not bring it back."""
        held = self.held(seat)
        if ids := sorted(id for id, prompts in held.items() if prompts[0] not in self.forgotten):
            self.sync(seat)
            held, id = self.held(seat), self.random.choice(ids)
            print("  offloads", id, held[id])
            waiver = ["--local-only"] * (seat.is_offline or seat.has_to_agree)
            report = self._run(seat, "offload", "--conversation", id, "--yes", "--json", *waiver).json
            if report["offloaded"]:
                seat.offloaded.add(held.pop(id)[0])
                self.seen["offloaded"] += 1
            else:
                assert [one["reason"] for one in report["left"]] == ["in-database"]
            assert self.held(seat) == held
            steps = self._run(seat, "restore", "--dry-run", "--json", codes=(0, 3)).json["steps"]
            assert not [step for step in steps if step["conversation"] == id and step["action"] == "write"]

    def forget(self, seat):
        held = self.held(seat)
        known = [first for first, id in self.roots.items() if id in held and first not in self.forgotten]
        first = self.random.choice(known) if len(known) > 1 else self.begin(seat)
        print("  forgets", first)
        self.back_up(seat)
        self._run(seat, "forget", "--conversation", self.roots[first], "--yes", codes=(0, 3))
        self.forgotten.add(first)

    def go_offline_or_return(self, seat):
        mount = seat.machine.mount
        if seat.is_offline:
            mount.symlink_to(self.fleet.remote.parent)
        elif not any(other.is_offline for other in self.seats):
            mount.unlink()
        seat.is_offline = not mount.exists()
        if seat.is_offline:
            self.sync(seat)

    def back_up(self, seat):
        self._run(seat, "backup")
        self._note_backup(seat)

    def sync(self, seat):
        if seat.has_to_agree and not seat.is_offline:
            self._run(seat, "pull", "--yes")
        report = self._run(seat, "sync", "--json", codes=(1,) if seat.is_offline else (0, 3)).json
        steps = [(step["action"], os.path.basename(step["path"]), step["reason"]) for step in report["steps"]]
        print("  ", [step for step in steps if step[0] != "same"])
        assert report["problems"] == []
        seat.has_to_agree = report["remotes"][0]["unagreed"]
        named = [one["path"] for one in report["conflicts"]]
        seat.conflicts = tuple(one for one in MEMORIES if str(seat.machine.home.path / seat.path(one)) in named)
        self._note_backup(seat)
        self.seen.update([*(action for action, *_ in steps), *["offline"] * seat.is_offline])
        self.seen.update(["conflict"] * len(named))
        return report

    def get_killed(self, seat):
        """Anywhere in a sync, or soon after it begins to write to the remote or into the agents."""
        self.sync(self.random.choice([other for other in self.seats if other is not seat]))  # so that there is news
        places = [("", 80), (f"{os.sep}sealed{os.sep}", 12), *[(f"{os.sep}.hansard-", 25)] * 3]
        first, events = self.random.choice(places)
        point = self.random.randrange(events)
        print("  at event", point, "from", first)
        if run_in_child(lambda: self._run(seat, "sync", codes=(0, 1, 3)) and 0, point, first=first) is None:
            self.seen["killed"] += 1

    def settle(self):
        """Everyone is online, agrees and syncs, until each has had a turn in which nothing was sent or fetched."""
        quiet = 0
        for seat in [seat for seat in self.seats if seat.is_offline]:
            self.go_offline_or_return(seat)
        for seat in self.seats * 5:
            print(seat.machine.label, "settles")
            remote = self.sync(seat)["remotes"][0]
            quiet = 1 if remote["sent"] else 0 if remote["unagreed"] else quiet + 1
            if quiet == len(self.seats):
                return
        raise AssertionError("the machines keep sending each other changes")

    def held(self, seat):
        return {id: tuple(prompts) for id, prompts in seat.talk.held().items() if prompts != ["unrelated"]}

    def _run(self, seat, *arguments, codes=(0,)):
        self._clock.move_to(self._time_at(seat))
        result = seat.machine(*arguments, expect=None)
        assert result.code in codes, result.out + result.err
        return result

    def _note_backup(self, seat):
        self.backed_up.update(line for memory in MEMORIES for line in seat.lines(memory) or ())

    def _time_at(self, seat):
        return datetime.fromtimestamp(freezegun.api.real_time(), UTC) + timedelta(hours=seat.skew)

    def _prompt(self, seat):
        number = next(self._numbers)
        prompt = f"prompt-{number:04}"
        self._hours[prompt] = number * 1.001 + seat.skew  # never the same on two machines
        return prompt, self._hours[prompt]

    def _new_lines(self, memory, count):
        lines = [f"line-{next(self._numbers):04}" for _ in range(count)]
        self.live[memory].update(lines)
        return lines

    def _write(self, seat, memory, lines):
        print("  writes", memory, *lines)
        file, now = seat.machine.write(seat.path(memory), "\n".join([*lines, ""])), self._time_at(seat).timestamp()
        os.utime(file, (now, now))
        if memory in self.deleted:
            self.deleted[memory] = False
