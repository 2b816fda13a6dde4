"""Why a backup left something out."""

from backup.capture.report import BackupReport, SkippedPath, SkipReason
from backup.errors import Problem

SKIP_REASONS = {
    SkipReason.NOT_INSTALLED: "is not installed",
    SkipReason.NOT_ALLOWED: "is not on the allowlist",
    SkipReason.UNWANTED: "is known, and holds no history of its own",
    SkipReason.FORBIDDEN: "is never stored",
    SkipReason.CREDENTIAL: "may hold a credential",
    SkipReason.OTHER_KIND: "is of another kind than --only names",
    SkipReason.NOT_INCLUDED: 'is stored only with `include = ["{}"]` in the configuration',
    SkipReason.INACTIVE: "was not active since --since",
    SkipReason.EXCLUDED_PATTERN: "matches an excluded pattern",
    SkipReason.EXCLUDED_PROJECT: "belongs to an excluded project",
    SkipReason.EXCLUDED_CONVERSATION: "belongs to a conversation that is left out",
    SkipReason.PROJECT_UNKNOWN: "may belong to an excluded project, which only an unreadable database could tell",
    SkipReason.PROJECT_MISSING: "is a project in the configuration, but does not exist",
    SkipReason.FORGOTTEN: "was forgotten",
    SkipReason.FORGOTTEN_CONTENT: "was forgotten, and has not changed since",
    SkipReason.UNREADABLE: "{}",
    SkipReason.NOT_REGULAR: "is not a regular file",
    SkipReason.LINK_TO_CREDENTIAL: "is a link to a credential",
    SkipReason.LINK_NOT_ALLOWED: "is a link to {}, which is not allowlisted",
    SkipReason.LINK_BROKEN: "is a link that leads nowhere ({})",
    SkipReason.LINK_LOOPS: "is a link that loops",
}


def why_skipped(skip: SkippedPath) -> str:
    return SKIP_REASONS[skip.reason].format(skip.detail)


def backup_problems(report: BackupReport) -> list[Problem]:
    """The report's problems, with the next step added to those that are damage in the store."""
    return [
        Problem(one.source, one.path, f"{one.reason}; run `hansard verify`") if one in report.damage else one
        for one in report.problems
    ]
