import pytest

from backup.files import remove_tree
from tests.sync.fleet import Fleet


@pytest.fixture
def fleet(hansard, monkeypatch, tmp_path_factory):
    folder = tmp_path_factory.getbasetemp() / "fleet"  # the same for every test, as `Fleet.prepare` needs
    if folder.exists():
        remove_tree(folder)
    folder.mkdir()
    return Fleet(hansard, monkeypatch, folder)


@pytest.fixture
def laptop(fleet):
    return fleet.add("laptop", "ada")


@pytest.fixture
def desktop(fleet, laptop):
    return fleet.add("desktop", "ada-lovelace")
