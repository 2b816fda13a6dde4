"""What the tests of remotes and forgetting share: servers on loopback, and small homes to tell apart."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest

from fixtures.home import Home

LOG = ".claude/history.jsonl"
PROJECT = "/work/secret-project"


def transcript(name):
    return f".claude/projects/-work-secret-project/{name}.jsonl"


def say(home, name, text):
    """Add a prompt to a conversation of Claude Code, and to its prompt history."""
    message = {"role": "user", "content": text}
    record = {"type": "user", "uuid": text, "sessionId": name, "cwd": PROJECT, "message": message}
    home.extend_jsonl(transcript(name), [record])
    home.extend_jsonl(LOG, [{"display": text, "project": PROJECT, "sessionId": name}])


def save(hansard, name, text, *, push=True):
    say(hansard.home, name, text)
    hansard("backup")
    return hansard.json("push")["remotes"][0] if push else None


def other_home(hansard, name):
    hansard.use(home := Home(hansard.home.path.parent / name))
    return home


def export_key(hansard):
    (file := hansard.home.path.parent / "key.txt").write_text(hansard("key", "export").out)
    return file


def tips(hansard):
    with hansard.store() as store:
        return store.tips()


def parts(folder):
    return sorted(folder.rglob("0*.age"))


def flip(file):
    data = bytearray(file.read_bytes())
    data[len(data) * 3 // 4] ^= 0xFF
    file.chmod(0o600)
    file.write_bytes(data)


def all_that_is_at(hansard, location):
    """Everything that someone with the location and this home's key could read, needed by a snapshot or not."""
    from backup.remotes.reading import open_location

    with open_location(hansard.context, str(location)) as found:
        return hansard.everything_stored(found.store.path)


def bare_repository(path):
    subprocess.run(["git", "init", "--quiet", "--bare", path], check=True)
    return path


@contextmanager
def location_of(kind, folder, monkeypatch):
    """A new, empty place of this kind, whose files lie in `folder`."""
    if kind == "folder":
        yield str(folder)
    elif kind == "repository":
        yield str(bare_repository(folder))
    elif kind == "daemon":
        bare_repository(folder)
        port = _free_port()
        programs = subprocess.run(["git", "--exec-path"], capture_output=True, text=True, check=True).stdout.strip()
        if not (daemon := shutil.which("git-daemon", path=programs)):
            pytest.skip("git daemon is not installed")
        options = ("--export-all", "--enable=receive-pack", "--listen=127.0.0.1", f"--port={port}")
        with _serving(port, daemon, *options, f"--base-path={folder.parent}"):
            yield f"git://127.0.0.1:{port}/{folder.name}"
    else:
        if not (serving := _rclone_that_serves()):
            pytest.skip("an rclone that serves S3 is not installed")
        (folder / "bucket").mkdir(parents=True)
        port = _free_port()
        # A test changes homes, and `use` clears the environment, so a stand-in on PATH names the configuration.
        (settings := folder.parent / "rclone.conf").write_text(
            f"[s3]\ntype = s3\nprovider = Rclone\nendpoint = http://127.0.0.1:{port}\n"
            "access_key_id = test\nsecret_access_key = test\nenv_auth = false\n"
        )
        server = (serving, "serve", "s3", "--auth-key=test,test", f"--addr=127.0.0.1:{port}", folder)
        (stand_in := folder.parent / "bin/rclone").parent.mkdir()
        stand_in.write_text(f'#!/bin/sh\nexec "{shutil.which("rclone")}" --config "{settings}" "$@"\n')
        stand_in.chmod(0o755)
        monkeypatch.setenv("PATH", f"{stand_in.parent}{os.pathsep}{os.environ['PATH']}")
        with _serving(port, *server):
            yield "rclone:s3:bucket/hansard"


def _rclone_that_serves():
    """The first on PATH is the one under test, and may be too old for that."""
    for program in filter(None, (shutil.which("rclone", path=folder) for folder in os.get_exec_path())):
        if b"--auth-key" in subprocess.run([program, "serve", "s3", "--help"], capture_output=True).stdout:
            return program
    return None


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _serving(port, *command):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.02)
            assert server.poll() is None, f"{command[0]} did not start"
            yield
        finally:
            server.kill()
