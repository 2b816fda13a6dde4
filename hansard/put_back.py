"""Planning to put one version of a memory back, with the change that the user would see."""

from typing import NamedTuple

from backup.cloud import CLOUD_NAMES
from backup.context import Context
from backup.errors import HansardError
from backup.files import open_regular
from backup.store import Store
from hansard.wording.restore import not_restorable
from memory.versions import StoredMemory, Version, diff
from restore.plan.planner import RestorePlan, plan_version
from restore.plan.report import report_of
from restore.records import RestoreReport


class PutBack(NamedTuple):
    plan: RestorePlan
    report: RestoreReport
    path: str
    version: Version
    now: bytes = b""  # both are read only if the file would change
    stored: bytes = b""

    @property
    def diff(self) -> list[str]:
        return list(diff(self.now, self.stored, "now", f"version {self.version.number}"))


def plan_put_back(context: Context, store: Store, memory: StoredMemory, version: Version) -> PutBack:
    if service := CLOUD_NAMES.get(memory.item.source):
        hint = f"`hansard memory show {memory.id} --version {version.number}` prints it, to paste there."
        raise HansardError(f"only {service} holds this memory, so there is no file to put it back in", hint)
    plan = plan_version(context, store, memory.machine, version.stored)
    report = report_of(plan)
    if not plan.files:
        raise not_restorable(report, version.stored.item.label)
    path = report.steps[0].path
    if not report.changes:  # and so the path may be one that must not be read, such as a link to a credential
        return PutBack(plan, report, path, version)
    try:
        with open_regular(path) as file:
            now = file.read()
    except FileNotFoundError:
        now = b""
    return PutBack(plan, report, path, version, now, store.read(version.stored))
