"""Gemini CLI. Its history and memories live under `tmp/`, which most backups leave out."""

import hashlib
import json
from functools import cache

from backup.agents.declaration import Root, Source, history, instructions, memories
from backup.agents.extractors import FileProbe, first_of, in_file, in_lines, in_path, named_after_project


@cache
def hashed(project: str) -> str:
    """The project's folder under `tmp/` in old versions, which wrote no marker."""
    return hashlib.sha256(project.encode("utf-8", "surrogatepass")).hexdigest()


def _listed_with_hash(file: FileProbe) -> str | None:
    name = file.path.split("/")[1]
    listed = json.loads(file.text("projects.json")) if len(name) == len(hashed("")) else None
    projects = listed.get("projects") if isinstance(listed, dict) else None
    return next((path for path in projects if hashed(path) == name), None) if isinstance(projects, dict) else None


_project = first_of(in_file(".project_root", below=r"tmp/[^/]+"), _listed_with_hash)
# The file's name has only the start of the id.
_session = first_of(in_path(r"/chats/([^/]+)/"), in_lines("sessionId"), in_file("{name}", "sessionId"))

SOURCE = Source(
    id="gemini-cli",
    name="Gemini CLI",
    resume=("gemini", "--resume"),
    tried="0.72.0",
    roots=(
        Root(
            "data",
            places=("~/.gemini", "darwin:~/.cache/.gemini"),
            moved_by=("$GEMINI_CLI_HOME/.gemini",),
            never=("tmp/*/memory/**/skills/**", "tmp/bin/**"),
            credentials=("{trustedFolders,trusted_hooks}.json",),
            # `history` holds shadow repositories, and no chats. Antigravity is an agent of its own.
            unwanted=("{history,policies,antigravity*,installation_id}", "{projects,state}.json", "tmp/*/otel"),
            owner=named_after_project(r"^tmp/([0-9a-f]{64})/", hashed),
        ).containing(
            history("tmp/*/chats/**/*.jsonl", conversation=_session, project=_project),
            history("tmp/*/chats/**/*.json", conversation=_session, project=_project, rewritten=True),
            history("tmp/*/.project_root", project=_project, rewritten=True, companion=True),
            history("tmp/*/{logs.json,checkpoint-*.json}", project=_project, rewritten=True),
            history("tmp/*/tool-outputs/**", conversation=in_path(r"/session-([^/]+)/"), project=_project),
            history("tmp/*/checkpoints/*.json", "tmp/*/{plans,tasks,*/plans,*/tasks}/*.{md,json}", project=_project),
            history("tmp/*/{,*/}tracker/*.json", project=_project, rewritten=True),
            history("tmp/*/shell_history", project=_project, shared=True, extra="shell-history"),
            memories("tmp/*/memory/**/*.md", project=_project),
            instructions("GEMINI.md", "agents/*.md", "commands/**/*.toml"),
        ),
    ),
    instructions=("**/GEMINI.md",),
)
