"""Kimi Code, and the Kimi CLI before it."""

import os
import re

from backup.agents.declaration import Root, Source, history, instructions
from backup.agents.extractors import FileProbe, first_of, in_file, in_path, named_after_project
from backup.sources._project_lists import listed_in


def workspace_id(project: str) -> str:
    """The project's folder under `sessions/`."""
    import hashlib

    path = project.replace("\\", "/").rstrip("/")
    slug = re.sub(r"[^a-z0-9._-]+", "-", path.rpartition("/")[2].lower()).strip("-")[:40].strip("-")
    digest = hashlib.sha256(os.fsencode(path)).hexdigest()[:12]
    return f"wd_{'workspace' if slug in ('', '.', '..') else slug}_{digest}"


def hashed(project: str) -> str:
    """What names the project's prompt history, and the Kimi CLI's folder for it."""
    import hashlib

    return hashlib.md5(os.fsencode(project), usedforsecurity=False).hexdigest()


BINDING_LINES = (b'"type":"runtime.set_binding"', b'"environmentDisclosure"')
_SESSION_FOLDER = r"sessions/[^/]+/[^/]+"
_session = in_path(r"^sessions/[^/]+/([^/]+?)(?:\.jsonl$|/)")
_project = first_of(
    in_file("state.json", "cwd", below=_SESSION_FOLDER),
    in_file("state.json", "workDir", below=_SESSION_FOLDER),
    named_after_project(r"^sessions/([^/]+)/", workspace_id),
)
_work_dirs = listed_in("kimi.json", "work_dirs", "path")


def _by_hash(file: FileProbe) -> str | None:
    known = FileProbe(file.root, file.path, [*file.projects, *_work_dirs(file.root)])
    return known.ask(named_after_project(r"/([0-9a-f]{32})\b", hashed))


_PROMPTS = history("user-history/*.jsonl", project=_by_hash, shared=True)

SOURCE = Source(
    id="kimi",
    name="Kimi Code",
    start_with_prompt=("kimi",),
    prompt_by="paste",
    tried="2.1.0",
    roots=(
        Root(
            "data",
            places=("~/.kimi-code", "APP/kimi-desktop/daimon-share/daimon/runtime/kimi-code/home"),
            moved_by=("$KIMI_CODE_HOME",),
        ).containing(
            history("sessions/wd_*/*/state.json", conversation=_session, project=_project, rewritten=True),
            history(
                "sessions/wd_*/*/agents/*/wire.jsonl",
                conversation=_session,
                project=_project,
                lines_that_move=BINDING_LINES,
            ),
            history("sessions/wd_*/*/agents/*/{plans,blobs,tool-results}/*", conversation=_session, project=_project),
            history(
                "sessions/wd_*/*/agents/*/file-history/*", conversation=_session, project=_project, extra="file-history"
            ),
            history("session_index.jsonl", shared=True),
            _PROMPTS,
            instructions("AGENTS.md"),
        ),
        Root("legacy", places=("~/.kimi",), moved_by=("$KIMI_SHARE_DIR",), credentials=("kimi.json",)).containing(
            history("sessions/*/*/{state,metadata}.json", conversation=_session, project=_by_hash, rewritten=True),
            history(
                "sessions/*/{*,*/context*,*/wire}.jsonl",
                "sessions/*/*/subagents/*/{context*,wire}.jsonl",
                conversation=_session,
                project=_by_hash,
            ),
            _PROMPTS,
        ),
    ),
    instructions=("**/AGENTS.md",),
    projects=_work_dirs,
)
