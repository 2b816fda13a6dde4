"""Stand-ins for the editors, which write and find conversations by the editors' own rules."""

import json
import subprocess
import sys
from contextlib import contextmanager

from fixtures.agents import _editors as editors
from fixtures.agents import copilot_chat
from fixtures.agents._cline_tasks import add_task
from fixtures.home import CANARY
from fixtures.script import START, Turn

CODE, CURSOR = f"{editors.APP}/Code/User", f"{editors.APP}/Cursor/User"
INDEX, ROO_KEY, HEADERS = "chat.ChatSessionStore.index", "RooVeterinaryInc.roo-cline", "composer.composerHeaders"


def get(home, folder, key, default=None):
    if not (home.path / folder / "state.vscdb").exists():
        return default
    with home.database(f"{folder}/state.vscdb") as db:
        row = db.execute("SELECT value FROM ItemTable WHERE key = ?", (key,)).fetchone()
    return json.loads(row[0]) if row else default


def put(home, folder, key, value, table="ItemTable"):
    with home.database(f"{folder}/state.vscdb") as db:
        db.execute(editors.KEY_VALUE_TABLE.format(table))
        db.execute(f"INSERT INTO {table} VALUES (?, ?)", (key, json.dumps(value, separators=(",", ":"))))


@contextmanager
def running(home, folder):
    """Another process that has the state open, and no lock on it."""
    code = "import sys; file = open(sys.argv[1], 'r+b'); print(flush=True); sys.stdin.read()"
    command = [sys.executable, "-c", code, home.path / folder / "state.vscdb"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield


class Copilot:
    source = "copilot-chat"

    def state(self, project):
        return f"{CODE}/workspaceStorage/{editors.workspace_name(project)}"

    def add(self, home, project, id):
        entries = get(home, self.state(project), INDEX, {"entries": {}})["entries"]
        copilot_chat.add_conversation(home, project, [Turn(f"About {id}")], id=id, at=START)
        entries[id] = {"sessionId": id, "title": f"About {id}", "lastMessageDate": 1}
        put(home, self.state(project), INDEX, {"version": 1, "entries": entries})

    def delete(self, home, project, id):
        index = get(home, self.state(project), INDEX)
        del index["entries"][id]
        put(home, self.state(project), INDEX, index)
        home.wipe(f"{self.state(project)}/chatSessions/{id}.jsonl")

    def listed(self, home, project):
        """Only the index is listed, and only if it has a version."""
        index = get(home, self.state(project), INDEX, {"version": 1, "entries": {}})
        assert index["version"] == 1
        assert all(home.read(f"{self.state(project)}/chatSessions/{id}.jsonl") for id in index["entries"])
        return set(index["entries"])


class Cursor:
    source = "cursor"

    def state(self, project):
        return f"{CURSOR}/globalStorage"

    def _headers(self, home):
        return get(home, self.state(None), HEADERS, {"allComposers": []})["allComposers"]

    def add(self, home, project, id):
        editors.workspace(home, CURSOR, project)
        folder = str(project) if not project.drive else str(project)[0].lower() + str(project)[1:]
        workspace = {"id": editors.workspace_name(project), "uri": {"fsPath": folder, "scheme": "file"}}
        header = {"composerId": id, "lastUpdatedAt": 1, "workspaceIdentifier": workspace}
        put(home, self.state(project), HEADERS, {"allComposers": [header, *self._headers(home)]})
        put(home, self.state(project), f"composerData:{id}", header, "cursorDiskKV")

    def delete(self, home, project, id):
        others = [one for one in self._headers(home) if one["composerId"] != id]
        put(home, self.state(project), HEADERS, {"allComposers": others})
        with home.database(f"{self.state(project)}/state.vscdb") as db:
            db.execute("DELETE FROM cursorDiskKV WHERE key = ?", (f"composerData:{id}",))

    def listed(self, home, project):
        here = (
            one for one in self._headers(home) if one["workspaceIdentifier"]["id"] == editors.workspace_name(project)
        )
        ids = {one["composerId"] for one in here}
        if ids:
            rows = home.rows(f"{self.state(project)}/state.vscdb", ["cursorDiskKV"])["cursorDiskKV"]
            assert {f"composerData:{id}" for id in ids} <= {row["key"] for row in rows}
        return ids


class Cline:
    source, root, project_field = "cline", f"{CODE}/globalStorage/saoudrizwan.claude-dev", "cwdOnTaskInitialization"

    def state(self, project):
        return f"{CODE}/globalStorage"

    def read(self, home):
        file = f"{self.root}/state/taskHistory.json"
        return json.loads(home.read(file)) if (home.path / file).exists() else []

    def write(self, home, tasks):
        put(home, self.state(None), "workbench.colorTheme", "dark")
        home.write_json(f"{self.root}/state/taskHistory.json", tasks)

    def add(self, home, project, id):
        add_task(home, project, [Turn(f"About {id}")], id=id, at=START, root=self.root)
        home.wipe(f"{self.root}/tasks/{id}/history_item.json")
        self.write(
            home, [*self.read(home), {"id": id, "ts": 1, "task": f"About {id}", self.project_field: str(project)}]
        )

    def delete(self, home, project, id):
        self.write(home, [task for task in self.read(home) if task["id"] != id])
        home.wipe(f"{self.root}/tasks/{id}")

    def listed(self, home, project):
        ids = {task["id"] for task in self.read(home) if task["ts"] and task[self.project_field] == str(project)}
        assert all(home.read(f"{self.root}/tasks/{id}/api_conversation_history.json") for id in ids)
        return ids


class Roo(Cline):
    source, root, project_field = "roo-code", f"{CODE}/globalStorage/{ROO_KEY.lower()}", "workspace"
    key = ROO_KEY

    def read(self, home):
        return get(home, self.state(None), self.key, {}).get("taskHistory", [])

    def write(self, home, tasks):
        settings = get(home, self.state(None), self.key, {"openAiHeaders": f"{CANARY}-{home.path.name}"})
        put(home, self.state(None), self.key, settings | {"taskHistory": tasks})


class Kilo(Roo):
    source, key = "kilo", "kilocode.kilo-code"
    root = f"{CODE}/globalStorage/{key}"
