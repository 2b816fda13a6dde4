"""One conversation as a download, with what `hansard export` removes by default."""

from starlette.responses import Response

from backup.errors import UsageError
from hansard.export import ExportFormat
from hansard.export.preparing import Exporter, ExportOptions
from hansard.web.documents import document, file_stem
from hansard.web.pages.conversation import addressed
from hansard.web.visit import Visit

_MEDIA_TYPES = {
    ExportFormat.MARKDOWN: "text/markdown",
    ExportFormat.HTML: "text/html",
    ExportFormat.JSON: "application/json",
}


def download(visit: Visit) -> Response:
    if (typed := visit.text("format") or ExportFormat.HTML) not in tuple(ExportFormat):
        raise UsageError(f"unknown format `{typed[:40]}`", f"The formats are {', '.join(ExportFormat)}.")
    format = ExportFormat(typed)
    with visit.index() as db:
        one = addressed(visit, db)
        exporter = Exporter(visit.context, db, ExportOptions(keep_tools=not visit.text("no_tools")))
        content = b"".join(document(format, exporter.prepared([one]), visit.names, is_list=False))
    headers = {"Content-Disposition": f'attachment; filename="{file_stem(one)}.{format}"'}
    return Response(content, headers=headers, media_type=_MEDIA_TYPES[format])
