"""Every reader's fixture hands over to every native writer, and reads back with the same turns."""

import io
from contextlib import chdir, closing, redirect_stdout

import pytest

from backup.files import remove_tree
from backup.sources import built_in_sources
from fixtures import agents
from fixtures.agents import CORE, minimax_code
from fixtures.home import Home
from hansard.handoff.plan import HandoffOptions, plan_handoff
from hansard.handoff.targets import handoff_target, handoff_targets
from memory.index.conversations import children_of, list_conversations, messages_of
from memory.index.database import open_index
from memory.index.filters import Filter
from memory.readers import reader_for
from memory.readers.base import maybe_json
from memory.replay import index_folder
from restore.new_conversation import add_conversation
from restore.undo.journal import undo_folder
from tests.hansard.handoff import opencode_stand_in
from tests.hansard.handoff.support import install_targets, spoken
from tests.sources.support import user_of

READABLE = [name for name in built_in_sources() if reader_for(name)]


def turns_of(db, conversation):
    def as_json(call):
        arguments = maybe_json(call.arguments or "{}")
        # A result that a provider would refuse is replaced, and a subagent's answer may be added.
        result = (call.result or "").partition("\n\nThe subagent answered:")[0]
        result = "" if result.startswith("[No ") else result.strip()
        arguments = arguments if isinstance(arguments, dict) else {"input": call.arguments}
        return {"name": call.name.replace(".", "_"), "arguments": arguments, "result": result}

    messages = messages_of(db, conversation)
    return spoken({**one._asdict(), "tool_calls": list(map(as_json, one.calls))} for one in messages)


def opencode_in_this_process(project, *arguments):
    """Saves starting Python twice for each handoff. The other tests run the stand-in as a program."""
    with chdir(project), redirect_stdout(io.StringIO()) as out:
        opencode_stand_in.main(*arguments)
    return out.getvalue()


@pytest.fixture(scope="module")
def handed_over(tmp_path_factory):
    """By source, the turns of its longest conversation, and by target each handoff with the turns that it reads as."""
    home = Home(tmp_path_factory.mktemp("handoffs") / "ada")
    agents.build_all(home, READABLE)
    folder, path = str(home.project("work/next")), install_targets(home)
    with user_of(home) as hansard, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", path)
        patch.setattr("hansard.handoff.agents.opencode._run", opencode_in_this_process)
        context, targets = hansard.context, list(map(handoff_target, CORE))

        def index():
            hansard("backup")
            hansard("replay")
            return closing(open_index(index_folder(context)))

        with index() as db:
            longest = {name: list_conversations(db, Filter((name,)), order="longest")[0] for name in READABLE}
            for one in longest.values():
                for target in targets:
                    options = HandoffOptions(budget=10**6)
                    add_conversation(context, plan_handoff(context, db, one, target, folder, options).new)
                remove_tree(undo_folder(context))  # Each new journal looks at all the earlier ones.
        with index() as db:
            found = {}
            for name, one in longest.items():
                handoffs = (child for child in children_of(db, one) if child.relation == "handoff")
                found[name] = turns_of(db, one), {child.source: (child, turns_of(db, child)) for child in handoffs}
    return home, found


def test_the_native_targets_are_the_seven():
    assert {target.id for target in handoff_targets() if target.is_native} == set(CORE)


def test_each_reads_back_with_the_same_turns(handed_over):
    """One test for all, since each of several processes would build the home again."""
    home, found = handed_over
    assert len(found) >= 67
    for name, (turns, handoffs) in found.items():
        assert turns and set(handoffs) == set(CORE), name
        for target, (handoff, read_back) in handoffs.items():
            assert (read_back, handoff.tokens.total, handoff.model) == (turns, 0, None), f"{name} in {target}"
        verdict = minimax_code.check(home, handoffs["minimax-code"][0].id, cwd=home.path / "work/next")
        assert (verdict.listed, verdict.fault) == (True, None), name
