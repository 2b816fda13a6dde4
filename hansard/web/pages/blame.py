"""The conversations that wrote a file, a line or a commit."""

from starlette.responses import Response

from backup.errors import UsageError
from hansard.web.rendering import told
from hansard.web.visit import Visit
from hansard.wording.blame import certainty, what_it_did
from memory.archive import FilterOptions
from memory.blame.answer import blame
from memory.blame.records import Attribution
from memory.blame.target import find_target
from memory.index.schema import position_of

PAGE = 20
SHOWN_LINKS = 10
SHORT_PROMPT, SHORT_DIFF = 600, 3_000


def show(visit: Visit) -> Response:
    typed, project = visit.words(), visit.text("folder").strip()
    found: list[Attribution] = []
    problem = None
    if typed:
        with visit.index() as db:
            try:
                only = FilterOptions(project=project).parse(visit.context, db)
                found = blame(db, find_target(db, typed, only, None), only)
            except UsageError as error:  # It is shown below the form, so that the text can be corrected.
                problem = told(error)
    paging = visit.paging(PAGE, len(found))
    return visit.page(
        "blame.html",
        typed=typed,
        project=project,
        problem=problem,
        found=found[paging.start : paging.end],
        paging=paging,
        certainty=certainty,
        what_it_did=what_it_did,
        position_of=position_of,
        limits={"links": SHOWN_LINKS, "prompt": SHORT_PROMPT, "diff": SHORT_DIFF},
    )
