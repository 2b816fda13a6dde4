"""Several machines, each with a home and a host name of its own, that share one encrypted remote in a folder."""

import shutil

from backup.files import remove_tree
from fixtures.home import Home

_PREPARED = {}  # by a step's name and the files that it began with: a copy of those that it left, and its result


class Fleet:
    def __init__(self, hansard, monkeypatch, folder):
        self.hansard, self.monkeypatch, self.folder = hansard, monkeypatch, folder
        self.remote, self.key = folder / "remote", folder / "key.txt"
        self.location, self.machines = self.remote, []

    def prepare(self, name, step):
        """Run a step of a fixture, or copy what it left when an earlier test ran it on the very same files.

        Stores are full of absolute paths, so this pays only where tests take turns in one folder.
        """
        paths = sorted(self.folder.rglob("*"))
        key = (name, *((path, path.is_file() and path.stat().st_mtime_ns) for path in paths))
        if key in _PREPARED:
            remove_tree(self.folder)
            shutil.copytree(_PREPARED[key][0], self.folder, symlinks=True)
        else:
            result, copy = step(), self.folder.with_name(f"prepared-{len(_PREPARED)}")
            _PREPARED[key] = shutil.copytree(self.folder, copy, symlinks=True), result
        return _PREPARED[key][1]

    def add(self, label, user, *, mounted=False):
        """If the remote is `mounted`, it is out of reach while the link `machine.mount` is gone."""
        machine, location = FleetMachine(self, label, Home(self.folder / label / user)), self.location
        if mounted:
            machine.mount.symlink_to(self.remote.parent)
            location = machine.mount / self.remote.name

        def join():
            machine("remote", "add", "nas", location, *(["--key", self.key] if self.machines else []))
            if not self.machines:
                self.key.write_text(machine("key", "export").out)

        self.prepare((label, user), join) if location == self.remote else join()
        self.machines.append(machine)
        return machine

    def sync(self, expect=0):
        """Enough turns for every change to reach every machine."""
        for machine in [*self.machines, *self.machines[:-1]]:
            machine.sync(expect=expect)

    def remote_files(self):
        return {path: path.stat().st_mtime_ns for path in self.remote.rglob("*")}

    def assert_at_rest(self, expect=0):
        """One more round changes no agent's files, takes no snapshot, and writes nothing to the remote."""
        before = self.remote_files()
        for machine in self.machines:
            report = machine.sync(expect=expect)
            assert report["snapshots"] == []
            assert {step["action"] for step in report["steps"]} <= {"keep", "wait"}
        assert self.remote_files() == before


class FleetMachine:
    """Call it like the `hansard` fixture to run a command there."""

    def __init__(self, fleet, label, home):
        self.fleet, self.label, self.home = fleet, label, home
        self.mount = home.path.parent / "mount"

    def use(self):
        self.fleet.monkeypatch.setattr("platform.node", lambda: self.label)
        return self.fleet.hansard.use(self.home)

    def __call__(self, *arguments, **options):
        return self.use()(*arguments, **options)

    def json(self, *arguments, expect=0):
        return self.use().json(*arguments, expect=expect)

    def sync(self, *options, expect=0):
        return self.json("sync", *options, expect=expect)

    def write(self, path, text):
        return self.home.write(path, text)

    def append(self, path, text):
        return self.home.append(path, text)

    def read(self, path):
        """None if there is no such file."""
        return self.home.read(path).decode() if (self.home.path / path).exists() else None
