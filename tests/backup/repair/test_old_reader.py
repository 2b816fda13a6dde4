"""A machine that still runs the first release shares a remote with one that repairs, and adds to its allowlist."""

from tests.offsite import export_key, flip, parts, save, say, transcript
from tests.support import damage, stored_item
from tests.sync.test_first_release import old as old  # a fixture


def test_it_reads_a_remote_that_was_repaired_and_holds_additions(home, hansard, old, tmp_path):
    hansard("remote", "add", "nas", remote := tmp_path / "nas")
    save(hansard, "kept", "The heron plan")
    old("remote", "add", "nas", remote, "--key", export_key(hansard))
    say(old.home, "theirs", "The walrus plan")
    old("backup")
    old("push")
    old("pull")

    home.write_jsonl(".claude/transcripts/added.jsonl", [{"role": "user"}])
    hansard("allow", "add", home.path / ".claude/transcripts")
    save(hansard, "lost", "The pelican plan", push=False)
    damage(hansard, stored_item(hansard, transcript("lost")).chunks[0].blob)
    home.wipe(transcript("lost"))
    hansard("verify", "--repair", expect=3)
    own = hansard.json("status")["machine"]
    flip(parts(remote / "sealed" / own)[0])
    hansard("verify", "--remote", "nas", expect=1)
    save(hansard, "kept", "After the repair")

    old("pull")
    old("verify", "--remote", "nas")
    old("restore", "--machine", own, "--yes", expect=3)  # it names the addition, which it cannot allow
    assert b"After the repair" in old.home.read(transcript("kept"))
    assert not old.home.files(".claude/transcripts")
    old("backup")
    old("push")
    hansard("pull")
    assert b"walrus" in hansard.everything_stored()
    hansard("verify", "--remote", "nas")
