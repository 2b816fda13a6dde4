"""Telling with one `stat` whether a recorded loss may have been put right since."""

import os

from backup.status.findings import Finding


def watching(path: str) -> dict[str, str]:
    """Facts for a finding that stands for as long as this file stays as it is, or stays away."""
    return {"watched": path, "watched_status": _status_of(path)}


def may_be_outdated(finding: Finding) -> bool:
    return "watched" in finding.facts and _status_of(finding.facts["watched"]) != finding.facts.get("watched_status")


def _status_of(path: str) -> str:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"
