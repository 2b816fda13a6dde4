"""Each source's places on Linux, macOS and Windows."""

import sys
from pathlib import Path

import pytest

from backup.agents.allowlist import Allowlist, alternatives
from backup.agents.roots import candidate_roots, expand, root_variables
from backup.sources import built_in_sources

SYSTEMS = ("linux", "darwin", "win32")
each_source = pytest.mark.parametrize("source", built_in_sources().values(), ids=built_in_sources())


def places_on(system, context, monkeypatch, root):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", system)
        return {one: expand(context, one) for place in root.places for one in alternatives(place)}


@each_source
def test_it_has_a_place_in_the_home_on_every_system_and_no_place_is_misspelt(source, hansard, home, monkeypatch):
    context = hansard.context
    for root in source.roots:
        found = [places_on(system, context, monkeypatch, root) for system in SYSTEMS]

        assert all(any(paths[place] for paths in found) for place in found[0])
        assert all(Path(path).is_relative_to(home.path) for paths in found for path in paths.values() if path)
    for system in SYSTEMS:
        assert any(any(places_on(system, context, monkeypatch, root).values()) for root in source.roots)


@each_source
def test_each_of_its_variables_moves_a_root(source, hansard, monkeypatch, tmp_path):
    for variable in root_variables(source):
        with monkeypatch.context() as patch:
            patch.setenv(variable, str(tmp_path / "moved" / "here"))
            paths = [Path(found.path) for found in candidate_roots(hansard.context, source)]

        assert any(path.is_relative_to(tmp_path / "moved") for path in paths), variable


@each_source
def test_its_slots_are_distinct_and_no_pattern_takes_a_usual_settings_file(source):
    names = ("settings.json", "config.json", "config.toml", "config.yaml", "mcp.json", ".mcp.json", "models.json")

    assert len({root.slot for root in source.roots}) == len(source.roots)
    assert not any(Allowlist(root).rule_for(name) for root in source.roots for name in names)
