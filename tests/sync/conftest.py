import pytest

from tests.sync.fleet import Fleet


@pytest.fixture
def fleet(hansard, monkeypatch, tmp_path):
    return Fleet(hansard, monkeypatch, tmp_path)


@pytest.fixture
def laptop(fleet):
    return fleet.add("laptop", "ada")


@pytest.fixture
def desktop(fleet, laptop):
    return fleet.add("desktop", "ada-lovelace")
