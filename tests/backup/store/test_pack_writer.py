"""Git itself judges the packs and trees that we write."""

import random
import subprocess
from datetime import UTC, datetime

from backup.store import FORMAT, Header, Store, Summary
from backup.store.pack_writer import PLACE, PackWriter, index_of
from backup.store.tree_writer import FolderChanges, TreeWriter
from backup.store.writer import SnapshotWriter
from tests.support import posix_only


def test_git_makes_the_same_index_of_a_pack_and_reads_the_same_bytes(tmp_path):
    rng = random.Random(0)
    # Around the sizes at which an entry's header grows, or another deflate block starts.
    blobs = [rng.randbytes(edge + by) for edge in (1, 16, 2048, 0xFFFF, 2 * 0xFFFF, 1 << 18) for by in (-1, 0, 1)]
    with Store.open_or_create(tmp_path / "store") as store:
        pack = PackWriter(store.path)
        names = [pack.add(b"blob", data).hex() for data in blobs * 2]
        pack.finish()
        index, file = sorted(store.path.glob("objects/pack/*"))
        store.git.run("index-pack", "--strict", "-o", str(tmp_path / "by-git.idx"), str(file))
        assert index.read_bytes() == (tmp_path / "by-git.idx").read_bytes()
        assert list(store.objects.read_all(names)) == blobs * 2


def test_an_index_reaches_beyond_two_gigabytes(tmp_path):
    places = {bytes([first]) * 20: (offset, 7) for first, offset in ((0, 2**33), (1, 2**31 - 1), (9, 12), (255, 2**31))}
    index = b"".join(index_of([PLACE.pack(name, crc, at) for name, (at, crc) in places.items()], bytes(20))) + bytes(20)
    listing = subprocess.run(["git", "show-index"], input=index, capture_output=True, check=True, cwd=tmp_path).stdout
    assert listing.decode().splitlines() == [f"{at} {name.hex()} (00000007)" for name, (at, _) in places.items()]


def test_trees_hold_what_a_series_of_changes_leaves(tmp_path):
    rng, files, tree = random.Random(0), {}, None
    # Git sorts a folder as if its name ended in a slash, which lies between these names' characters.
    folders, names = ("a", "a-b", "a.b", "a0"), ("a!", "a.c", "a1", "b")
    with Store.open_or_create(tmp_path / "store") as store:
        for _ in range(6):
            pack, changes = PackWriter(store.path), FolderChanges()
            for path in rng.sample([*folders, *(f"{one}/{two}" for one in folders for two in folders)], 8):
                changes.below(path).files["kept"] = files[f"{path}/kept"] = pack.add(b"blob", b"").hex()
                for name in rng.sample(names, 2):
                    blob = pack.add(b"blob", rng.randbytes(4)).hex() if rng.random() < 0.6 else None
                    changes.below(path).files[name] = files[f"{path}/{name}"] = blob
            tree = TreeWriter(store.objects, pack, bytes.fromhex).write(changes, tree)
            pack.finish()
            listed = store.git.run("ls-tree", "-r", tree.hex()).decode().splitlines()
            assert sorted(listed) == sorted(f"100644 blob {blob}\t{path}" for path, blob in files.items() if blob)
        store.git.run("fsck", "--strict")


@posix_only
def test_a_snapshot_leans_on_no_pack_that_was_deleted_while_it_waited_for_the_lock(tmp_path):
    with Store.open_or_create(tmp_path / "store") as store:
        packs = []
        for data in (b"kept", b"forgotten"):
            pack = PackWriter(store.path)
            blob = pack.add(b"blob", data).hex()
            pack.finish()
            packs.append(set(store.path.glob("objects/pack/*")))
        assert store.objects.read(blob)
        for file in packs[1] - packs[0]:  # as another process's `forget` does
            file.unlink()
        with store.locked("backup"), SnapshotWriter(store, "laptop", None) as writer:
            writer.put_file("again", b"forgotten")
            commit = writer.commit(Header(FORMAT, "laptop", "laptop", "/home", "linux"), Summary(1), datetime.now(UTC))
    with Store.open(tmp_path / "store") as store:
        assert store.top_file(commit, "again") == b"forgotten"
