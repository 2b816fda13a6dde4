"""Two clones of one machine push to their own replicas of a synced folder."""

import shutil

import pytest

from backup.files import remove_tree
from tests.offsite import LOG, all_that_is_at, export_key, flip, other_home, parts, save, tips, transcript

KINDS = pytest.mark.parametrize("plain", [(), ("--plain",)], ids=["encrypted", "plain"])


class Clones:
    """Only one of the two is at the home's path at a time, with its replica at the remote's."""

    def __init__(self, hansard, folder, plain, *, pushed=True):
        self.hansard, self.home, self.remote, self.now = hansard, hansard.home, folder / "remote", "a"
        hansard("remote", "add", "away", self.remote, *plain)
        self.key = () if plain else ("--key", export_key(hansard))
        save(hansard, "base", "before the cloning", push=pushed)
        for path in (self.home.path, self.remote):
            shutil.copytree(path, f"{path}.b")

    def switch(self):
        other = "b" if self.now == "a" else "a"
        for path in (self.home.path, self.remote):
            path.rename(f"{path}.{self.now}")
            path.with_name(f"{path.name}.{other}").rename(path)
        self.now = other

    def sync(self):
        """Bring in the files that only the other replica has."""
        other = self.remote.with_name(f"remote.{'b' if self.now == 'a' else 'a'}")
        for file in (file for file in other.rglob("*") if file.is_file()):
            if not (target := self.remote / file.relative_to(other)).exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, target)

    def both_push(self, a=1, b=1):
        for count in (a, b):
            for turn in range(count):
                save(self.hansard, f"from-{self.now}", f"words {turn} of {self.now}")
            if self.now == "a":
                self.switch()

    def restored(self):
        new = other_home(self.hansard, "new")
        self.hansard("restore", "--from", self.remote, *self.key, "--yes")
        found = {name for name in ("base", "from-a", "from-b") if (new.path / transcript(name)).exists()}
        remove_tree(new.path)
        self.hansard.use(self.home)
        return found


EVERYTHING = {"base", "from-a", "from-b"}


@pytest.mark.parametrize(
    ("plain", "a", "b", "pushed"), [((), 1, 1, True), ((), 3, 2, True), ((), 1, 2, False), (("--plain",), 2, 1, True)]
)
def test_a_restore_has_both_clones_work(hansard, tmp_path, plain, a, b, pushed):
    clones = Clones(hansard, tmp_path, plain, pushed=pushed)
    clones.both_push(a, b)
    clones.sync()
    assert clones.restored() == EVERYTHING
    hansard("pull")
    assert len(tips(hansard)) == 2
    save(hansard, "from-b", "later")
    assert clones.restored() == EVERYTHING


@KINDS
def test_a_forget_keeps_the_other_clones_work_but_for_what_was_forgotten(hansard, tmp_path, plain):
    clones = Clones(hansard, tmp_path, plain)
    clones.both_push(1, 2)
    clones.sync()
    hansard("forget", "--conversation", "base", "--yes")
    hansard("push")
    assert clones.restored() == {"from-a", "from-b"}
    assert b"before the cloning" not in all_that_is_at(hansard, clones.remote)


def test_a_bundle_that_arrives_after_its_epoch_was_replaced_is_not_deleted(hansard, tmp_path):
    clones = Clones(hansard, tmp_path, ())
    clones.both_push()
    flip(parts(clones.remote)[0])
    hansard("verify", "--remote", "away", expect=1)
    hansard("push")
    clones.sync()
    hansard("push")
    assert len(list(clones.remote.glob("sealed/*/*"))) == 2
    assert clones.restored() == EVERYTHING


def test_an_epoch_is_kept_while_a_bundle_of_the_other_clone_cannot_be_read(home, hansard, tmp_path):
    clones = Clones(hansard, tmp_path, ())
    clones.both_push(1, 2)
    ours = set(parts(clones.remote))
    clones.sync()
    (theirs,) = set(parts(clones.remote)) - ours
    sound = theirs.read_bytes()
    flip(theirs)
    hansard("verify", "--remote", "away", expect=1)
    assert theirs.name[:20] in hansard("push", expect=3).err
    theirs.write_bytes(sound)
    hansard("push")
    assert not theirs.exists()
    assert clones.restored() == EVERYTHING
    assert b"words 0 of b" in home.read(LOG)
