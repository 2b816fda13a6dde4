"""Conversations as documents to share. `hansard.web.documents` puts them together, since HTML needs its templates."""

from enum import StrEnum


class ExportFormat(StrEnum):
    """Each value is also the format's file extension."""

    MARKDOWN = "md"
    HTML = "html"
    JSON = "json"
