"""Damage, and what a repair did about it."""

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from backup.repair.report import RepairReport
from hansard.wording.text import tilde

if TYPE_CHECKING:
    from backup.store.verify import DamagedItem


def damage_lines(label: str, findings: Sequence["DamagedItem"]) -> list[str]:
    lines = []
    for finding in findings:
        touched = f" (snapshot{'s' * (len(finding.snapshots) > 1)} {_ranges(finding.snapshots)})"
        lines.append(f"{label}: {tilde(finding.where)}: {finding.reason}{touched if finding.snapshots else ''}")
    return lines


def repair_lines(report: RepairReport) -> list[str]:
    lines = [
        *damage_lines("mended", report.repaired),
        *damage_lines("set aside", report.set_aside),
        *damage_lines("still damaged here", report.after.damage),
    ]
    if report.new_id:
        lines.append(
            f"This machine goes on as {report.new_id}, so that the remotes keep its earlier snapshots as they are. "
            "`hansard pull` fetches what can be read of those."
        )
    return lines


def way_to_repair(report: RepairReport) -> str:
    if report.waiting_for:
        names = " and ".join(report.waiting_for)
        return f"{names} may have what is missing, but cannot be reached. The next backup that reaches it repairs this."
    return "The remotes cannot give it either. The next push of the machine that made those snapshots may change that."


def _ranges(numbers: Sequence[int]) -> str:
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def new_id_note(machine: str) -> str:
    return f"Two histories had one id, as after cloning a disk or losing a store. This machine goes on as {machine}."
