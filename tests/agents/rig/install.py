"""Installs pinned agents into the rig's cache. It runs no agent and no npm package script."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

NODE = "22.22.3"
PYTHON = "3.12"
# Taken before a test moves HOME: the installers need the user's registry settings, and the cache must outlast the test.
_ENVIRONMENT = dict(os.environ)
_CACHE = Path(os.environ.get("HANSARD_RIG_CACHE") or user_cache_path("hansard-rig")).absolute()


class MissingToolError(Exception):
    """A program that the installer needs is not on PATH."""


def cache():
    return _CACHE


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    folder: str = "."  # below the cache
    node: str | None = None  # a version of its own, in `node` below its folder, for an agent that refuses the usual one


@dataclass(frozen=True)
class Npm(Package):
    overrides: tuple[tuple[str, str], ...] = ()  # other versions of its dependencies
    beside: tuple[str, ...] = ()  # further packages, such as the program that runs it

    def is_in(self, folder):
        manifest = folder / "node_modules" / self.name / "package.json"
        return manifest.exists() and json.loads(manifest.read_bytes())["version"] == self.version

    def install_in(self, folder):
        if self.overrides:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "package.json").write_text(json.dumps({"overrides": dict(self.overrides)}))
        options = ["--save-exact", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
        # Under an older Node than the agent's, npm leaves out the optional dependencies that need a newer one.
        node = (folder if self.node else cache()) / "node/bin"
        packages = f"{self.name}@{self.version}", *self.beside
        _run("npm", "install", "--prefix", folder, *options, *packages, first_on_path=node)


class Conda(Package):
    def is_in(self, folder):
        return any(folder.glob(f"conda-meta/{self.name}-{self.version}-*.json"))

    def install_in(self, folder):
        _create_environment(folder, f"{self.name}={self.version}")


class Pip(Package):
    """Gets a Python of its own, since the agents need other versions than Hansard does."""

    def is_in(self, folder):
        return any(folder.glob(f"lib/*/site-packages/{self.name.replace('-', '_')}-{self.version}.dist-info"))

    def install_in(self, folder):
        _create_environment(folder, f"python={PYTHON}", "pip")
        _run(folder / "bin/python", "-m", "pip", "install", "--quiet", f"{self.name}=={self.version}")


def install(package):
    """Install `package` and Node, unless they are there."""
    import fcntl  # here, so that tests can be collected on Windows

    cache().mkdir(parents=True, exist_ok=True)
    with open(cache() / "install.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (cache() / "node/bin/node").exists():
            _install_node(cache() / "node")
        folder = cache() / package.folder
        if package.node and not (folder / "node/bin/node").exists():
            _create_environment(folder / "node", f"nodejs={package.node}")
        if not package.is_in(folder):
            package.install_in(folder)


def _install_node(folder):
    """The seal hides home folders, where Node often lives, so the cache gets its own."""
    if shutil.which("micromamba"):
        _create_environment(folder, f"nodejs={NODE}", "ripgrep")
        return
    version, program = json.loads(_run("node", "-p", "JSON.stringify([process.versions.node, process.execPath])"))
    if int(version.partition(".")[0]) < 22:
        raise MissingToolError("needs micromamba, or Node 22 or newer")
    (folder / "bin").mkdir(parents=True, exist_ok=True)
    shutil.copy(program, folder / "bin/node")


def _create_environment(folder, *specs):
    _run("micromamba", "create", "--yes", "--quiet", "--prefix", folder, "--channel", "conda-forge", *specs)


def _run(program, *args, first_on_path=None):
    if not shutil.which(program):
        raise MissingToolError(f"needs {program}")
    path = os.pathsep.join(map(str, filter(None, [first_on_path, _ENVIRONMENT["PATH"]])))
    env = _ENVIRONMENT | {"PATH": path}
    return subprocess.run([program, *args], env=env, check=True, stdout=subprocess.PIPE, text=True).stdout
