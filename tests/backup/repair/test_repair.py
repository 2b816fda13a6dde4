"""Every kind of damage to the store, pushed or not, with the live file there or gone."""

import itertools
import os
import random
import shutil

import pytest

from backup.files import remove_tree
from backup.system import remove_file
from hansard.main import run
from tests.backup.test_kills import KILLS, SEED, run_in_child
from tests.offsite import export_key, flip, other_home, parts, save, say, tips, transcript
from tests.support import MEMORY, damage, git, lines, posix_only, stored_files, stored_item, stored_items, stored_rows

ROUNDS = int(os.environ.get("HANSARD_TEST_ROUNDS", "6"))
DATABASE = ".local/share/opencode/opencode.db"
KINDS = pytest.mark.parametrize("plain", [(), ("--plain",)], ids=["encrypted", "plain"])


def findings(hansard):
    from backup.status.evidence import all_recorded

    return sorted({one.kind.value for one in all_recorded(hansard.context) if one.kind.area == "store"})


def object_at(path):
    def harm(hansard):
        name = path.format(
            two=stored_item(hansard, transcript("two")).folder, memory=stored_item(hansard, MEMORY).folder
        )
        damage(hansard, git(hansard, "rev-parse", name).decode().strip())

    return harm


def chunk(hansard, name="two", which=0):
    damage(hansard, stored_item(hansard, transcript(name)).chunks[which].blob)


def newest(suffix):
    def find(hansard):
        tip = git(hansard, "rev-parse", "HEAD").strip()
        indexes = hansard.context.store_path.glob("objects/pack/*.idx")
        return next(i for i in indexes if tip in git(hansard, "show-index", input=i.read_bytes())).with_suffix(suffix)

    return find


def branch(hansard):
    return next(hansard.context.store_path.glob("refs/heads/machines/*"))


def flip_at(find, offset):
    def harm(hansard):
        data = bytearray((file := find(hansard)).read_bytes())
        data[offset] ^= 1
        file.chmod(0o600)
        file.write_bytes(data)

    return harm


# What the store's own files are enough for, then what the live files are, and then what only a remote is.
BY_ITSELF = {
    "index": lambda hansard: flip(newest(".idx")(hansard)),
    "lost index": lambda hansard: remove_file(newest(".idx")(hansard)),
    "pack start": flip_at(newest(".pack"), 1),
    "pack end": flip_at(newest(".pack"), -3),
    "branch": lambda hansard: branch(hansard).write_text("garbage"),
    "lost branch": lambda hansard: branch(hansard).unlink(),
    "folder": object_at("HEAD:history"),
    "top folder": object_at("HEAD^{{tree}}"),
    "readme": object_at("HEAD:README.md"),
}
BY_LIVE_FILES = {"chunk": chunk, "text": object_at("HEAD:{memory}/content.md")}
BY_REMOTE = {
    "description": object_at("HEAD:{two}/item.json"),
    "item folder": object_at("HEAD:{two}"),
    "header": object_at("HEAD:hansard.json"),
    "commit": object_at("HEAD"),
    "earlier commit": object_at("HEAD~1"),
    "lost pack": lambda hansard: remove_file(newest(".pack")(hansard)),
}
HARMS = BY_ITSELF | BY_LIVE_FILES | BY_REMOTE


def two_snapshots(hansard, *, push=False, push_second=False):
    save(hansard, "one", "first", push=push)
    hansard.home.write(MEMORY, "Answer briefly, and in English. " * 3)
    save(hansard, "two", "second", push=push_second)
    return hansard.home.files(".claude")


def restored_from(hansard, location, *key, expect=0):
    home, new = hansard.home, other_home(hansard, "new")
    hansard("restore", "--from", location, *key, "--deleted", "--yes", expect=expect)
    files = new.files(".claude")
    remove_tree(new.path)
    hansard.use(home)
    return files


@pytest.mark.parametrize("harm", [*BY_ITSELF, *BY_LIVE_FILES])
def test_with_no_remote_the_very_same_snapshots_come_back(home, hansard, harm):
    two_snapshots(hansard)
    before = tips(hansard)
    HARMS[harm](hansard)
    if harm in BY_ITSELF:
        home.wipe(".claude")
    else:
        say(home, "two", "appended since")
        home.append(MEMORY, "And politely.")
    hansard("verify", expect=1)
    assert findings(hansard) == ["damage"]
    assert "mended:" in hansard("verify", "--repair").out
    git(hansard, "fsck", "--strict")
    assert (tips(hansard), findings(hansard)) == (before, [])


@pytest.mark.parametrize("harm", [*BY_LIVE_FILES, *BY_REMOTE])
def test_the_next_backup_repairs_from_the_remote_what_is_gone_here(home, hansard, tmp_path, harm):
    hansard("remote", "add", "away", tmp_path / "remote", *["--plain"] * (len(harm) % 2))
    files = two_snapshots(hansard, push=True, push_second=True)
    ((machine, tip),) = tips(hansard).items()
    HARMS[harm](hansard)
    home.wipe(transcript("two"))
    home.write(MEMORY, "Something else altogether, and long enough not to count as cut.")
    hansard("verify", expect=1)
    assert "mended:" in hansard("backup").err
    assert git(hansard, "rev-parse", f"machines/{machine}~1").decode().strip() == tip
    assert stored_files(hansard)[transcript("two")] == files[transcript("two")]
    hansard("verify")


@pytest.mark.parametrize("live", ["there", "gone"])
@pytest.mark.parametrize("harm", ["chunk", "description", "item folder", "commit", "lost pack"])
def test_damage_that_was_never_pushed_blocks_no_backup_and_no_push(home, hansard, tmp_path, harm, live):
    plain = ("--plain",) * (live == "there")
    hansard("remote", "add", "away", tmp_path / "remote", *plain)
    key = () if plain else ("--key", export_key(hansard))
    two_snapshots(hansard, push=True)
    ((machine, _),) = tips(hansard).items()
    first = git(hansard, "rev-parse", "HEAD~1")
    HARMS[harm](hansard)
    if live == "gone":
        home.wipe(transcript("two"))
    say(home, "three", "new work")
    hansard("backup", expect=None)
    hansard("push")
    hansard("backup")
    hansard("push")
    assert git(hansard, "rev-list", "--max-parents=0", f"machines/{machine}") == first
    assert home.files(".claude").items() <= restored_from(hansard, tmp_path / "remote", *key).items()
    hansard("verify")
    assert "damage" not in findings(hansard)


@pytest.mark.parametrize("harm", ["header", "commit", "earlier commit"])
def test_a_lost_commit_or_header_costs_no_content(home, hansard, harm):
    files = two_snapshots(hansard)
    HARMS[harm](hansard)
    home.wipe(".claude")
    assert "set aside:" in hansard("verify", "--repair", expect=3).out
    assert restored_from(hansard, hansard.context.store_path) == files


def test_a_transcript_that_lost_a_chunk_for_good_keeps_its_other_lines(home, hansard):
    text = lines(9)
    cuts = [0, 250, 480, 700, len(text)]  # within lines, as when a backup meets a line that is being written
    for start, stop in itertools.pairwise(cuts):
        home.append(transcript("two"), text[start:stop])
        hansard("backup")
    chunk(hansard, which=1)
    home.wipe(transcript("two"))
    assert "two.jsonl" in hansard("verify", "--repair", expect=3).out
    assert findings(hansard) == ["set-aside"]
    assert "lost to damage" in hansard("restore", "--yes").out
    whole = text.splitlines(keepends=True)
    assert home.read(transcript("two")) == b"".join(whole[:2] + whole[4:])
    assert list(hansard.context.store_path.glob("damaged/set-aside/*.pack"))


def test_a_memory_that_lost_its_newest_text_keeps_the_one_before(home, hansard):
    for text in ("first version", "second version, which is lost"):
        home.write(MEMORY, text)
        hansard("backup")
    damage(hansard, stored_item(hansard, MEMORY).text)
    home.write(MEMORY, "SECOND VERSION, WHICH IS LOST")
    hansard("verify", "--repair", expect=3)
    assert stored_files(hansard)[MEMORY] == b"first version"
    hansard("backup")
    assert stored_files(hansard)[MEMORY] == home.read(MEMORY)


def test_a_chunk_that_another_zstd_made_is_replaced_by_one_with_the_same_bytes(home, hansard, monkeypatch):
    home.write(transcript("two"), b"".join(b'{"said":"word %d of %d"}\n' % (n * n, n % 7) for n in range(3000)))
    hansard("backup")
    chunk(hansard)
    monkeypatch.setattr("backup.repair.live.LEVELS", (-5,))
    assert "mended:" in hansard("verify", "--repair").out
    assert (stored_files(hansard)[transcript("two")], findings(hansard)) == (home.read(transcript("two")), [])


@pytest.mark.parametrize(("title", "code"), [("second", 0), ("changed since", 3)])
def test_rows_come_back_from_the_live_database(home, hansard, title, code):
    def execute(statement):
        with home.database(DATABASE) as db:
            db.execute(statement)

    execute("CREATE TABLE session (id TEXT PRIMARY KEY, title TEXT, directory TEXT, time_updated INTEGER)")
    for statement in ("INSERT INTO session VALUES ('a', 'first', '/w', 1)", "UPDATE session SET title = 'second'"):
        execute(statement)
        hansard("backup", "--full")
    with hansard.store() as store:
        (rows,) = (one for tip in store.tips().values() for one in store.items(tip) if one.item.conversation)
    damage(hansard, rows.chunks[1].blob)
    execute(f"UPDATE session SET title = '{title}'")
    hansard("verify", "--repair", expect=code)
    hansard("backup")
    assert [row.values["title"] for row in stored_rows(hansard, "a")] == [title]


def test_what_an_unplugged_remote_has_is_waited_for_and_not_rewritten(home, hansard, tmp_path):
    hansard("remote", "add", "away", tmp_path / "remote")
    files = two_snapshots(hansard, push=True, push_second=True)
    before = tips(hansard)
    chunk(hansard)
    home.wipe(transcript("two"))
    (tmp_path / "remote").rename(tmp_path / "unplugged")
    assert "cannot be reached" in hansard("verify", "--repair", expect=1).err
    assert tips(hansard) == before
    say(home, "three", "new work")
    assert hansard.json("backup", expect=None)["snapshot"]["number"] == 3
    hansard("status", "--check", expect=1)
    (tmp_path / "unplugged").rename(tmp_path / "remote")
    hansard("backup")
    assert stored_files(hansard)[transcript("two")] == files[transcript("two")]


def test_a_second_remote_is_not_held_up_by_one_that_is_unplugged(home, hansard, tmp_path):
    hansard("remote", "add", "away", tmp_path / "remote")
    files = two_snapshots(hansard, push=True, push_second=True)
    chunk(hansard)
    home.wipe(transcript("two"))
    (tmp_path / "remote").rename(tmp_path / "unplugged")
    hansard("remote", "add", "other", tmp_path / "other")
    assert "goes on as" in hansard("push", "other").err
    (tmp_path / "unplugged").rename(tmp_path / "remote")
    hansard("push")
    hansard("pull")
    assert stored_files(hansard)[transcript("two")] == files[transcript("two")]
    hansard("verify")


def test_the_store_and_the_remote_make_up_for_each_others_damage(home, hansard, tmp_path):
    hansard("remote", "add", "away", remote := tmp_path / "remote")
    two_snapshots(hansard, push=True, push_second=True)
    before = tips(hansard)
    chunk(hansard)
    home.wipe(".claude")
    flip(parts(remote)[0])
    hansard("verify", "--remote", "away", expect=1)
    assert "mended:" in hansard("push").err
    assert tips(hansard) == before
    assert hansard.json("verify", "--remote", "away")["snapshots"] == 2


def test_an_epoch_outlasts_damage_on_both_sides(home, hansard, tmp_path):
    hansard("remote", "add", "away", remote := tmp_path / "remote")
    key = export_key(hansard)
    files = two_snapshots(hansard, push=True, push_second=True)
    chunk(hansard)
    home.wipe(transcript("two"))
    bundles = {part: part.read_bytes() for part in parts(remote)}
    flip(parts(remote)[1])
    hansard("verify", "--remote", "away", "--repair", expect=1)
    say(home, "three", "new work")
    hansard("backup")
    hansard("push", expect=3)
    assert b"new work" in b"".join(restored_from(hansard, remote, "--key", key, expect=3).values())
    for part, data in bundles.items():
        assert part.exists()
        part.write_bytes(data)
    assert files.keys() < restored_from(hansard, remote, "--key", key).keys()


@KINDS
@pytest.mark.parametrize("lost", ["packs", "store"])
def test_what_was_forgotten_does_not_return_from_a_remote_that_still_has_it(home, hansard, tmp_path, plain, lost):
    hansard("remote", "add", "away", tmp_path / "remote", *plain)
    save(hansard, "secret", "the leaked password")
    save(hansard, "one", "harmless words")
    hansard("forget", "--conversation", "secret", "--yes")
    if lost == "store":
        home.wipe(hansard.context.store_path)
        hansard("pull")
    else:
        for file in hansard.context.store_path.glob("objects/pack/*"):
            remove_file(file)
        hansard("verify", "--repair")
    hansard("backup")
    assert b"harmless words" in hansard.everything_stored()
    assert b"leaked password" not in hansard.everything_stored()


def test_search_finds_what_a_repair_brought_back(hansard):
    two_snapshots(hansard)
    chunk(hansard)
    hansard("replay", expect=3)
    assert "damage" in findings(hansard)
    hansard("backup")
    assert "two" in hansard("search", "second").out


def test_a_restore_that_meets_damage_puts_it_on_record(home, hansard):
    two_snapshots(hansard)
    chunk(hansard)
    home.wipe(".claude")
    hansard("restore", "--yes", expect=3)
    assert "damage" in findings(hansard)
    assert (home.path / transcript("one")).exists()


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_repair_that_is_killed_loses_nothing_and_the_next_backup_finishes_it(home, hansard, tmp_path):
    files = two_snapshots(hansard)
    home.wipe(transcript("two"), transcript("one"))
    del files[transcript("two")]
    for harm in ("text", "chunk", "folder"):
        HARMS[harm](hansard)
    hansard("verify", expect=1)
    damaged, rng = shutil.copytree(home.path, tmp_path / "damaged"), random.Random(SEED)

    def repair():
        return run(["verify", "--repair"]) - 3

    events = len(run_in_child(repair))
    for _ in range(KILLS // 2):
        home.wipe(home.path)
        shutil.copytree(damaged, home.path)
        print("killing at", point := rng.randrange(events - 1), "of", events)
        run_in_child(repair, point, rng.choice([0, rng.random() * 0.004]))
        hansard("backup")
        assert findings(hansard) == ["set-aside"]
        assert restored_from(hansard, hansard.context.store_path) == files
        git(hansard, "fsck", "--strict")


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_after_any_flipped_bits_a_repair_and_a_backup_leave_everything_restorable(home, hansard, seed):
    rng = random.Random(seed)
    for step in range(3):
        home.write(MEMORY, f"version {step} " * 9)
        save(hansard, rng.choice(["one", "two"]), f"words {step}", push=False)
    for _ in range(rng.randint(1, 4)):
        file = rng.choice(sorted(hansard.context.store_path.glob("objects/pack/*"), key=os.path.getmtime))
        flip_at(lambda hansard, file=file: file, rng.randrange(file.stat().st_size))(hansard)
    assert hansard("verify", "--repair", expect=None).code in (0, 3)
    hansard("backup")
    git(hansard, "fsck", "--strict")
    assert restored_from(hansard, hansard.context.store_path) == home.files(".claude")


@KINDS
def test_damage_to_another_machines_snapshots_keeps_only_those_from_a_remote(home, hansard, tmp_path, plain):
    hansard("remote", "add", "away", tmp_path / "remote", "--plain")
    save(hansard, "two", "words of the first machine")
    other_home(hansard, "grace")
    hansard("remote", "add", "away", tmp_path / "remote", "--plain")
    hansard("pull")
    damage(hansard, next(one for one in stored_items(hansard) if one.item.conversation == "two").chunks[0].blob)
    (tmp_path / "remote").rename(tmp_path / "unplugged")
    hansard("remote", "add", "other", tmp_path / "other", *plain)
    save(hansard, "hers", "her own words", push=False)
    assert "were not sent" in hansard("push", "other", expect=3).err
    assert hansard.json("verify", "--remote", "other", expect=3)["snapshots"] == 1
    (tmp_path / "unplugged").rename(tmp_path / "remote")
    hansard("push")
    assert hansard.json("verify", "--remote", "other")["snapshots"] == 2
