"""Settings: which agents are backed up."""

from starlette.responses import RedirectResponse, Response

from backup.agents.enabled import choose_sources, enabled_ids, installed_roots
from backup.cloud import ACCOUNT_EXPORTS, CLOUD_NAMES
from backup.errors import UsageError
from backup.sources import agent_sources, source_ids
from hansard.web.state import Flash
from hansard.web.visit import Visit
from hansard.wording.text import counted

_ADDRESS = "/settings/imports"


def forward(visit: Visit) -> Response:
    return RedirectResponse(_ADDRESS, 303)


def show(visit: Visit) -> Response:
    context = visit.context
    found = [(source, installed_roots(context, source)) for source in agent_sources(context).values()]
    automatic = context.config.sources == "automatic"
    return visit.page(
        "imports.html",
        automatic=automatic,
        followed={source.id for source, roots in found if roots} if automatic else set(enabled_ids(context)),
        installed=[(source, roots) for source, roots in found if roots],
        absent=sorted((source for source, roots in found if not roots), key=lambda source: source.name.lower()),
        cloud=CLOUD_NAMES,
        exports=ACCOUNT_EXPORTS,
    )


def save(visit: Visit) -> Response:
    if (mode := visit.text("mode")) not in ("automatic", "custom"):
        raise UsageError("choose Automatic or Custom", "Nothing was changed.")
    sources = agent_sources(visit.context)
    switched_on = set(source_ids(visit.form.getlist("source"), sources))
    # Without JavaScript, nothing moves the choice to Custom when a switch is changed. The form says how they stood.
    if mode == "automatic" and "shown" in visit.form and switched_on != set(visit.text("shown").split()):
        installed = {id for id, source in sources.items() if installed_roots(visit.context, source)}
        became_custom = switched_on != installed
    else:
        became_custom = False
    ids = switched_on if mode == "custom" or became_custom else None
    with visit.app_state.changing:
        choose_sources(visit.context, ids)
    if ids is None:
        return visit.changed(_ADDRESS, Flash("good", "Saved. Every installed agent is backed up."))
    if not ids:
        return visit.changed(_ADDRESS, Flash("warn", "Saved. No agent is backed up now."))
    saved = "Saved as Custom, since you changed a switch" if became_custom else "Saved"
    return visit.changed(_ADDRESS, Flash("good", f"{saved}. Backups now follow {counted(len(ids), 'agent')}."))
