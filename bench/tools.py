"""Hansard and the tools that it is compared with. Each gets a store of its own, and the same folders."""

import itertools
import shutil
import sysconfig
from abc import ABC, abstractmethod
from pathlib import Path

from bench.corpus import AGENT_FOLDERS
from bench.harness import Bench
from bench.results import Cost


class Tool(ABC):
    name: str

    def __init__(self, bench: Bench, store: str | None = None) -> None:
        self.bench = bench
        self.store = bench.work / (store or self.name)
        self.create()

    def create(self) -> None:
        """Make the empty store. This is not timed, except for Hansard, whose first backup does it."""
        self.store.mkdir()

    def start_over(self) -> None:
        """Go back to an empty store, with nothing cached."""
        for folder in (self.store, *self.caches()):
            shutil.rmtree(folder, ignore_errors=True)
        self.create()

    def caches(self) -> list[Path]:
        return [Path(f"{self.store}-cache")]

    @abstractmethod
    def backup(self) -> Cost: ...

    def stored_bytes(self) -> int:
        return sum(file.stat().st_size for file in self.store.rglob("*") if file.is_file())

    def folders(self) -> list[str]:
        return [name for name in (*AGENT_FOLDERS, "work") if (self.bench.home.path / name).exists()]


class Hansard(Tool):
    name = "hansard"

    def create(self) -> None:
        # The command of this Python's environment, whether or not that is activated.
        self.program = shutil.which("hansard", path=sysconfig.get_path("scripts")) or "hansard"

    def caches(self) -> list[Path]:
        return [self.bench.home.path / folder / "hansard" for folder in (".cache", ".local/state")]

    def run(self, *arguments: str | Path, env: dict[str, str] | None = None, stdin: bytes = b"") -> Cost:
        return self.bench.measure(
            self.program, *arguments, env={"HANSARD_STORE": str(self.store)} | (env or {}), stdin=stdin
        )

    def backup(self) -> Cost:
        return self.run("backup")


class Rival(Tool):
    @abstractmethod
    def restore(self, target: Path, *folders: str) -> Cost:
        """Bring the newest backup, or only these of its folders, back into an empty one."""


class Restic(Rival):
    """With its defaults: compressed, and encrypted, which cannot be switched off."""

    name = "restic"

    def run(self, *arguments: str | Path) -> Cost:
        places = ("--repo", self.store, "--cache-dir", f"{self.store}-cache")
        return self.bench.measure("restic", "--quiet", *places, *arguments, env={"RESTIC_PASSWORD": "bench"})

    def create(self) -> None:
        self.run("init")

    def backup(self) -> Cost:
        return self.run("backup", *self.folders())

    def restore(self, target: Path, *folders: str) -> Cost:
        return self.run("restore", "latest", "--target", target, *(f"--include=/{name}" for name in folders))


class Borg(Rival):
    """Version 1, with zstd at level 3 and no encryption."""

    name = "borg"

    def run(self, *arguments: str, cwd: Path | None = None) -> Cost:
        env = {"BORG_REPO": str(self.store), "BORG_BASE_DIR": f"{self.store}-cache"}
        return self.bench.measure("borg", *arguments, env=env, cwd=cwd)

    def create(self) -> None:
        self.names = (f"::{number}" for number in itertools.count())
        self.run("init", "--encryption=none")

    def backup(self) -> Cost:
        self.newest = next(self.names)
        return self.run("create", "--compression=zstd,3", self.newest, *self.folders())

    def restore(self, target: Path, *folders: str) -> Cost:
        return self.run("extract", self.newest, *folders, cwd=target)


class Tar(Tool):
    """`tar | zstd -3 -T0`, the limit for a first backup: it reads and compresses, and does nothing else."""

    name = "tar"

    def backup(self) -> Cost:
        pipeline = 'tar -cf - "$@" | zstd -3 -T0 -qfo "$0"'
        return self.bench.measure(
            "bash", "-o", "pipefail", "-c", pipeline, self.store / "home.tar.zst", *self.folders()
        )


def everyone(bench: Bench, *, tar: bool = False) -> list[Tool]:
    """Hansard, and then whichever of the others are installed."""
    tools: list[Tool] = [Hansard(bench)]
    tools += [rival(bench) for rival in (Restic, Borg) if shutil.which(rival.name)]
    return [*tools, Tar(bench)] if tar and shutil.which("zstd") else tools
