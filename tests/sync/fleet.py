"""Several machines, each with a home and a host name of its own, that share one encrypted remote in a folder."""

from fixtures.home import Home


class Fleet:
    def __init__(self, hansard, monkeypatch, folder):
        self.hansard, self.monkeypatch, self.folder = hansard, monkeypatch, folder
        self.remote, self.key = folder / "remote", folder / "key.txt"
        self.location, self.machines = self.remote, []

    def add(self, label, user, *, mounted=False):
        """If the remote is `mounted`, it is out of reach while the link `machine.mount` is gone."""
        machine, location = FleetMachine(self, label, Home(self.folder / label / user)), self.location
        if mounted:
            machine.mount.symlink_to(self.remote.parent)
            location = machine.mount / self.remote.name
        if self.machines:
            machine("remote", "add", "nas", location, "--key", self.key)
        else:
            machine("remote", "add", "nas", location)
            self.key.write_text(machine("key", "export").out)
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
