"""The steps of `hansard setup`. Each does what the flags say, asks on a terminal, and otherwise stays open."""

import os
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

import msgspec
import typer

from backup.agents.roots import find_roots
from backup.capture import BackupOptions, back_up
from backup.config import editing_config
from backup.context import Context
from backup.errors import HansardError
from backup.remotes import keys
from backup.remotes.encrypted import WrongKey
from backup.remotes.locations import parse
from backup.remotes.manage import add_remote
from backup.remotes.push import push_all
from backup.remotes.settings import list_remotes
from backup.schedule import job as jobs
from backup.schedule import manage
from backup.sources import enabled_sources
from backup.store import Store
from hansard.cli import backup_report, schedule
from hansard.cli.common import confirm
from hansard.cli.push import show_pushes
from hansard.cli.remote import SAME_DISK
from hansard.cli.setup_recall import offer_recall
from hansard.cli.sync_report import sync_and_report
from hansard.terminal import note, progress_bar, show_error, styled
from hansard.wiring.targets import present_targets
from hansard.wording.health import described
from hansard.wording.remedies import hint_of
from hansard.wording.status import Protection
from hansard.wording.text import plain, quoted, tilde
from restore.fixes import fixes_for

_LOCATIONS = """\
Snapshots are encrypted before they leave this machine. They can go to:
  a folder on another disk, or a synced one   ~/Dropbox/hansard
  a new, empty git repository                 git@github.com:ada/hansard-backup.git
  anything that rclone reaches                rclone:s3:bucket/hansard
To join your other machines, name the remote that they use."""
_WHY_EXPORT = """\
Only the key opens the remote, and so far it is only on this machine.
Keep its recovery sheet elsewhere: in a password manager, or on paper."""

_WHY_SYNC = """\
Another machine uses this remote. A sync brings its conversations and memories into the agents here,
and lets it change their instructions. `hansard sync --undo` takes one back."""


class SetupOptions(msgspec.Struct, frozen=True):
    every: int | None
    schedule: bool | None  # None: ask
    remote: str | None
    key: Path | None
    export_key: Path | None
    sync: bool | None  # None: ask, if there is another machine
    recall: bool | None  # None: ask
    may_ask: bool
    dry_run: bool


class SetupSteps:
    def __init__(self, context: Context, options: SetupOptions) -> None:
        self.context, self._options = context, options
        self.in_part = False
        self.no_scheduler = False
        self._has_others = False

    def run(self) -> None:
        for number, (title, step) in enumerate(self._steps(), 1):
            print(styled(f"{number}. {title}", "bold"), flush=True)
            try:
                step()
            except HansardError as error:
                if number == 1:  # with no store, the rest can do nothing
                    raise
                show_error(error.message, hint_of(error))
                self.in_part = True
                self.no_scheduler |= isinstance(error, manage.NoScheduler)
            print(flush=True)

    def _steps(self) -> Iterator[tuple[str, Callable[[], None]]]:
        yield "Backup", self._back_up
        yield "Schedule", self._schedule
        yield "Off-site copy", self._remote
        yield "Key", self._key
        if self._has_others or self._options.sync is not None:
            yield "Other machines", self._sync
        if self._options.recall or (self._options.recall is None and present_targets(self.context)):
            yield "Recall", self._recall

    def _back_up(self) -> None:
        options = BackupOptions(dry_run=self._options.dry_run, wait=60)  # a scheduled one may be running
        with progress_bar("Backing up") as progress:
            report = back_up(self.context, options, progress)
        backup_report.warn_of_backup(report)
        backup_report.show_backup(self.context, options, report)
        self.in_part |= bool(report.problems)
        self._tell_of_clean_ups()

    def _tell_of_clean_ups(self) -> None:
        told = False
        for source in enabled_sources(self.context).values():
            for root in find_roots(self.context, source)[:1]:
                for description, setting in fixes_for(source.id).retention(root.path):
                    print(plain(f"{source.name}: {description}\n  {setting}", keep="\n"))
                    told = True
        if told:
            print("Whatever an agent deletes after a backup stays in the store, and `hansard restore` brings it back.")

    def _recall(self) -> None:
        options = self._options
        self.in_part |= not offer_recall(self.context, options.recall, may_ask=options.may_ask, dry_run=options.dry_run)

    def _schedule(self) -> None:
        options, protection = self._options, Protection(self.context)
        job = protection.job
        if job and options.every in (None, job.every) and not protection.job_faults():
            print(f"Hansard already backs up {described(job)}.")
            return
        if not job and protection.runner and not options.every:
            print("`hansard watch` takes care of it.")
            return
        if options.schedule is False or not (options.schedule or options.may_ask):
            print("Skipped.")
            return
        plan = manage.plan(self.context, options.every or (job.every if job else jobs.HOUR))
        if options.dry_run:
            print(f"Would back up {described(plan.job)}.")
        elif options.schedule or confirm(f"Back up {described(plan.job)}?", default=True):
            self.in_part |= bool(schedule.try_and_install(self.context, plan.job))
            schedule.show_installed(self.context, plan)

    def _remote(self) -> None:
        options = self._options
        if options.remote:
            self._add(options.remote, options.key)
        elif options.may_ask and not list_remotes(self.context):
            self._ask_for_remote()
        if not (remotes := list_remotes(self.context)) or options.dry_run:
            if not options.remote:
                print("Would push." if remotes else "Skipped.")
            return
        # A remote that is new, or has been failing, may answer this shell and not the job.
        in_doubt = any(state.last_error or not state.last_push for state in Protection(self.context).remotes)
        with progress_bar("Pushing") as progress:
            results = push_all(self.context, progress=lambda sent: progress(sent, 0))
        show_pushes(results)
        with Store.open(self.context.store_path) as store:
            self._has_others = any(result.has_more for result in results) or len(store.tips()) > 1
        if any(result.error or result.problems for result in results):
            self.in_part = True
        elif in_doubt and (job := jobs.load(self.context)):
            if schedule.try_job(self.context, job):
                self.in_part = True
            else:
                print("The schedule can push there too.")

    def _ask_for_remote(self) -> None:
        _explain(_LOCATIONS)
        while location := _answer("Where to? (Enter skips)"):
            try:
                self._add(location, self._options.key)
                return
            except HansardError as error:
                show_error(error.message, hint_of(error))

    def _add(self, location: str, key: Path | None) -> None:
        remotes, dry_run = list_remotes(self.context), self._options.dry_run
        if same := next((remote for remote in remotes if remote.location == parse(location).text), None):
            name, is_plain = same.name, same.plain
        else:
            names = ("offsite" if number == 1 else f"offsite-{number}" for number in count(1))
            name, is_plain = next(n for n in names if all(n != remote.name.lower() for remote in remotes)), False
        try:
            added = add_remote(self.context, name, location, plain=is_plain, key_file=key, dry_run=dry_run)
        except WrongKey as error:
            if not self._options.may_ask:
                raise
            note(f"{error.message}.")
            if not (sheet := _answer("Path of its recovery sheet (Enter goes back)")):
                raise
            self._add(location, Path(os.path.expanduser(sheet)))
            return
        self.context = Context.load(self.context.store_path)
        if not same:
            print(plain(f"{'Would add' if dry_run else 'Added'} the remote {name}: {tilde(added.remote.shown)}"))
            if added.shares_disk:
                note(SAME_DISK)
        if added.existing and not same:
            print(plain(f"To bring back what it holds already: hansard restore --from {quoted(name)}"))

    def _sync(self) -> None:
        options, is_on = self._options, self.context.config.sync.automatic
        if options.sync and not (options.remote or list_remotes(self.context)):
            raise HansardError("there is no remote to sync through", "Name one with --remote LOCATION.")
        if options.dry_run:
            print("Would sync, now and with every scheduled run." if options.sync else "Would not sync.")
        elif options.sync is not None:
            self._sync_automatically(options.sync)
            if options.sync:
                self._sync_now()
        elif is_on:
            print("Every scheduled run syncs with them already.")
        elif options.may_ask:
            _explain(_WHY_SYNC)
            if confirm("Sync with them now?", default=True):
                self._sync_now()
                self._sync_automatically(confirm("Sync with every scheduled run, too?"))
        else:
            print("Skipped. `hansard sync` brings their work here, and `hansard setup --sync` does so on the schedule.")

    def _sync_now(self) -> None:
        try:
            sync_and_report(self.context, yes=True)
        except SystemExit:  # it has named what is left
            self.in_part = True

    def _sync_automatically(self, wanted: bool) -> None:
        import tomlkit

        if wanted != self.context.config.sync.automatic:
            with editing_config(self.context.config_file) as document:
                document.setdefault("sync", tomlkit.table())["automatic"] = wanted
            self.context = Context.load(self.context.store_path)
        print("Every scheduled run will sync." if wanted else "Scheduled runs write to no agent. `hansard sync` does.")

    def _key(self) -> None:
        options, state = self._options, Protection(self.context).key
        if options.export_key and options.dry_run and (state or options.remote):
            print(plain(f"Would save the recovery sheet as {tilde(options.export_key)}."))
        elif state is None:
            print("It comes with the first encrypted remote.")
        elif options.export_key:
            self._export(options.export_key)
        elif state == "exported":
            print("It has been exported.")
        elif state == "not exported" and options.may_ask:
            self._ask_to_export()
        else:
            print("Skipped.")

    def _ask_to_export(self) -> None:
        _explain(_WHY_EXPORT)
        while answer := _answer("Type a file to save it in, or `show` (Enter skips)"):
            if answer.strip("`").lower() == "show":
                print(f"\n{plain(keys.recovery_sheet(self.context), keep=chr(10))}")
                if confirm("Have you put it somewhere safe?"):
                    keys.mark_exported(self.context)
                return
            try:
                self._export(Path(os.path.expanduser(answer)))
                return
            except HansardError as error:
                show_error(error.message, hint_of(error))

    def _export(self, path: Path) -> None:
        path = keys.export_sheet(self.context, path)
        print(plain(f"Wrote {tilde(path)}. Keep a copy away from this machine."))


def _explain(text: str) -> None:
    for line in text.splitlines():
        note(line)


def _answer(question: str) -> str:
    """Without the quotes that a terminal puts around a dragged file."""
    text = str(typer.prompt(question, default="", show_default=False, err=True)).strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text
