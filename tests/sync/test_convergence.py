"""Whatever three machines do, in any order, they agree once all have synced, and have lost nothing.

HANSARD_TEST_FLEETS sets how many seeds are played, and HANSARD_TEST_SEED the first.
"""

import os

import pytest
from freezegun import freeze_time

from tests.killing import MAY_FORK
from tests.offsite import all_that_is_at
from tests.sync.model import MEMORIES, Model
from tests.sync.talk import FORKING, prompts_by_id

pytestmark = MAY_FORK

FIRST_SEED = int(os.environ.get("HANSARD_TEST_SEED", "5"))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("HANSARD_TEST_FLEETS", "1")))
DECK = {
    Model.sync: 10,
    Model.get_killed: 8,
    Model.append: 6,
    Model.edit: 7,
    Model.resolve: 4,
    Model.delete: 2,
    Model.begin: 2,
    Model.go_on: 10,
    Model.clean_up: 1,
    Model.offload: 2,
    Model.forget: 1,
    Model.back_up: 2,
    Model.go_offline_or_return: 4,
}


@pytest.mark.parametrize("seed", SEEDS)
def test_three_machines_converge(fleet, seed):
    with freeze_time(tick=True, ignore=["_pytest", "subprocess", "selectors"]) as clock:
        model = Model(fleet, clock, seed, FORKING[seed % len(FORKING)])
        model.part_ways()
        events = [event for event, count in DECK.items() for _ in range(count)]
        model.random.shuffle(events)
        for event in events:
            seat = model.random.choice(model.seats)
            print(seat.machine.label, event.__name__)
            event(model, seat)
        model.settle()
        check_one_more_round(model)
        check_memories(model)
        check_conversations(model)
        check_stores(model)
    print(dict(model.seen))
    assert set(model.seen) >= {"killed", "merge", "delete", "conflict", "offline"} and model.forgotten


def check_one_more_round(model):
    def everything():
        files = [seat.machine.home.files(folder) for seat in model.seats for folder in (".claude", ".codex")]
        return files, [model.held(seat) for seat in model.seats], model.fleet.remote_files()

    before = everything()
    reports = [model.sync(seat) for seat in model.seats]
    assert [report["snapshots"] for report in reports] == [[]] * 3
    assert {step["action"] for report in reports for step in report["steps"]} <= {"same", "keep"}
    assert everything() == before


def check_memories(model):
    for memory in MEMORIES:
        texts = {seat: seat.lines(memory) for seat in model.seats}
        everywhere = {line for lines in texts.values() for line in lines or ()}
        assert model.live[memory] <= everywhere, f"{memory} lost a line"
        for seat, lines in texts.items():
            is_named = memory in seat.conflicts
            assert is_named == any(other != lines for other in texts.values()), f"{memory} on {seat.machine.label}"
            assert len(set(lines or ())) == len(lines or ()), f"{memory} has a line twice"
            assert all(line.startswith("line-") for line in lines or ()), f"{memory} has a marker"
            if model.deleted.get(memory):
                assert lines is None, f"{memory} came back"
            elif memory not in model.deleted:
                assert lines and (is_named or model.replaced[memory].isdisjoint(lines)), f"{memory} lost an edit"


def check_conversations(model):
    typed = {prompts for seat in model.seats for prompts in seat.typed if prompts[0] not in model.forgotten}
    sides = {one for one in typed if not any(other != one and other[: len(one)] == one for other in typed)}
    archive, *others = (prompts_by_id(seat.machine) for seat in model.seats)
    assert others == [archive] * 2
    archive = {id: tuple(prompts) for id, prompts in archive.items() if prompts != ["unrelated"]}
    assert sorted(archive.values()) == sorted(sides)
    model.seen["sides"] = len(sides)

    cleaned_up = {first for seat in model.seats for first in seat.cleaned_up}
    for seat in model.seats:
        held, may_lack = model.held(seat), cleaned_up | seat.offloaded
        for id, prompts in archive.items():
            assert held.get(id) == prompts or (id not in held and prompts[0] in may_lack), seat.machine.label
        assert all(id in archive or prompts[0] in model.forgotten for id, prompts in held.items())
        # Neither another machine's cleaning up nor a `forget` takes away what was typed here.
        for prompts in seat.typed:
            is_held = any(one[: len(prompts)] == prompts for one in held.values())
            assert is_held or prompts[0] in seat.cleaned_up | seat.offloaded


def check_stores(model):
    prompts = {one for seat in model.seats for one in seat.typed}
    forgotten = {prompt for one in prompts if one[0] in model.forgotten for prompt in one}
    words = model.backed_up | {prompt for one in prompts for prompt in one}
    if model.seats[0].talk.source == "gemini-cli":  # whose list of prompts is stored whole again, as the manual says
        words -= set(model.roots) & forgotten
    places = [seat.machine.use().everything_stored() for seat in model.seats]
    for stored in (*places, all_that_is_at(model.fleet.hansard, model.fleet.remote)):
        assert {word for word in words if word.encode() in stored} == words - forgotten
    for seat in model.seats:
        seat.machine("verify")
