"""What replay has worked out about projects."""

from sqlite3 import Connection

from backup.identity.repositories import REPOSITORY, Clone
from memory.index.filters import project_key, storable


def known_repositories(db: Connection) -> dict[str, Clone]:
    """By the names under which a filter's folders can stand for them."""
    return {name: Clone(name, *facts) for name, *facts in db.execute("SELECT * FROM repositories")}


def is_known_clone(db: Connection, top: str) -> bool:
    query = "SELECT 1 FROM project_paths WHERE project_key = ? AND id GLOB ?"
    return db.execute(query, [project_key(storable(top)), f"{REPOSITORY}*"]).fetchone() is not None


def is_known_project(db: Connection, folder: str) -> bool:
    query = "SELECT 1 FROM project_paths WHERE project_key = ?"
    return db.execute(query, [project_key(storable(folder))]).fetchone() is not None
