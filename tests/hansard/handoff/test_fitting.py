"""Whatever a conversation holds, its turns alternate, keep their order, and fit the budget."""

import json
import random

import pytest

from hansard.handoff.compose import as_turns, fit
from memory.index.records import IndexedCall, IndexedConversation, IndexedMessage
from memory.recall.quoting import tokens_in

CONVERSATION = IndexedConversation._make([None] * len(IndexedConversation._fields))._replace(source="pi", id="one")


def random_messages(rng):
    def text(label):
        return f"{label} " + rng.choice(["word ", "字", '"\\', "\n"]) * int(rng.lognormvariate(3, rng.choice([1, 2.5])))

    prompts = rng.choice([0.02, 0.3])
    for position in range(rng.randrange(1, 150)):
        role = "prompt" if rng.random() < prompts else rng.choice(["reply"] * 9 + ["summary", "note"])
        calls = tuple(
            IndexedCall("write", "id", False, None, None, json.dumps({"content": text("")}), text("output"))
            for _ in range(rng.choice([0, 1, 3]) if role == "reply" else 0)
        )
        yield IndexedMessage(
            position, role, None, None, text(f"<{position}>"), "", None, None, None, False, False, calls
        )


@pytest.mark.parametrize("seed", range(60))
def test_any_conversation_fits(seed):
    rng = random.Random(seed)
    messages, budget = list(random_messages(rng)), rng.choice([1000, 5000, 60_000])
    messages.append(messages[0]._replace(position=len(messages), role="prompt", text="The last word", calls=()))

    fitted = fit(CONVERSATION._replace(messages=len(messages)), messages, budget, always_brief=False)
    turns = as_turns(fitted, "Title", 10**12, calls_as_text=seed % 3 == 0)

    replies = [reply for turn in turns for reply in turn.replies]
    calls = [reply.call for reply in replies if reply.call]
    texts = [turn.prompt for turn in turns] + [reply.text for reply in replies] + [call.result for call in calls]
    texts += [json.dumps(call.arguments, ensure_ascii=False, separators=(",", ":")) for call in calls]
    assert sum(map(tokens_in, texts)) <= budget
    assert turns[-1].prompt == "The last word"
    for turn in turns:
        assert turn.prompt and turn.replies[-1].text and not turn.replies[-1].call
        assert all(reply.call for reply in turn.replies[:-1])
    times = [time for turn in turns for time in (turn.time, *(reply.time for reply in turn.replies))]
    positions = [utterance.position for utterance in fitted.utterances]
    assert times == sorted(set(times)) and times[-1] < 10**12 and positions == sorted(positions)
    assert len({call.id for call in calls}) == len(calls)
    if not fitted.briefing:
        assert {one.position for one in messages if one.role != "note"} <= set(positions)


def test_one_long_turn_keeps_its_prompt_and_its_latest_steps():
    blank = IndexedMessage(0, "prompt", None, None, "Port it all", "", None, None, None, False, False, ())
    call = IndexedCall("bash", None, False, None, None, "{}", "ok")
    steps = [blank._replace(position=n, role="reply", text=f"Step {n}", calls=(call,)) for n in range(1, 2000)]

    fitted = fit(CONVERSATION._replace(messages=2000), [blank, *steps], 4000, always_brief=False)

    first, *rest = (utterance.text for utterance in fitted.utterances)
    assert first == "Port it all" and len(rest) > 50 and rest == [step.text for step in steps[-len(rest) :]]
    assert f"before number {2000 - len(rest) + 1} " in fitted.briefing
