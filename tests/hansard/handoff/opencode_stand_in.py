"""Stands in for `opencode debug config` and `opencode import FILE`. Like the real import, it is not atomic."""

import json
import os
import sqlite3
import sys


def main(command, argument=None):
    if command == "debug":
        print(json.dumps({"model": "anthropic/claude-sonnet-4-5"}))
    elif command == "import":
        with open(argument, encoding="utf-8") as file:
            import_session(json.load(file))
    else:
        print(os.getcwd(), *sys.argv[1:])


def import_session(document):
    db = sqlite3.connect(os.path.expanduser("~/.local/share/opencode/opencode.db"), isolation_level=None)
    db.executescript("PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON")

    def insert(table, time, **row):
        row |= {"time_created": time, "time_updated": time}
        db.execute(
            f"INSERT OR IGNORE INTO {table} ({', '.join(row)}) VALUES (?{', ?' * (len(row) - 1)})", [*row.values()]
        )

    info = document["info"]
    session, time = {name: info[name] for name in ("id", "slug", "title", "version")}, info["time"]["created"]
    insert("project", time, id="global", worktree="/", sandboxes="[]")
    insert("session", time, **session, project_id="global", directory=os.getcwd())
    for message in document["messages"]:
        data, time = message["info"], message["info"]["time"]["created"]
        owner = {"session_id": data.pop("sessionID")}
        insert("message", time, id=(id := data.pop("id")), **owner, data=json.dumps(data))
        if os.environ.get("IMPORT_FAILS"):
            sys.exit("Missing key")
        for part in message["parts"]:
            insert("part", time, id=part.pop("id"), message_id=id, **owner, data=json.dumps(part))
    db.close()


if __name__ == "__main__":
    main(*sys.argv[1:3])
