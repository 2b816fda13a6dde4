"""Search by meaning, with the real model."""

import asyncio
import os
import sqlite3
import subprocess
import sys
import threading
import tomllib
from contextlib import closing
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from mcp import Client

from backup.store.lock import locked
from fixtures import embedding_model
from fixtures.script import Turn
from hansard.mcp_server import build_server
from memory.meaning.download import download_folder
from memory.meaning.service import LIBRARIES, vectors_folder
from tests.memory.archive import found, talk

needs_model = pytest.mark.skipif(not embedding_model.is_installed(), reason=embedding_model.MISSING)
QUESTION = "physicians get signed out"
KEY = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.fixture
def history(home, hansard):
    talk(home, Turn("Doctors lose their login session", f"I raised the timeout, using {KEY}."), id="doctors")
    talk(home, Turn("The cake is too dry", "Add more butter."), id="cake", source="pi")
    home.write(".claude/CLAUDE.md", "# Tea\n" + "Brew it for three minutes.\n" * 40 + "# Pets\nMy dog is a poodle.\n")
    hansard("import")


@pytest.fixture
def embedded(monkeypatch, hansard, history):
    """Names the model's folder, and lists the history's texts as they are given to the model."""
    from memory.meaning.model import EmbeddingModel

    hansard.configure(embedding_model.configuration())
    texts, embed = [], EmbeddingModel.embed
    monkeypatch.setattr(EmbeddingModel, "embed", lambda self, text: (texts.append(text), embed(self, text))[1])
    return lambda: [text for text in texts if "\n" in text]


@pytest.fixture
def hub(monkeypatch):
    """Serves the model as Hugging Face does, unless `is_down`."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.asked.append(self.path)
            revision, _, name = self.path.partition("/resolve/")[2].partition("/")
            is_there = name and not server.is_down
            data = (embedding_model.FOLDER / name).read_bytes() if is_there else b""
            self.send_response(200 if is_there else 403)
            headers = {"Content-Length": len(data), "ETag": sha256(data).hexdigest(), "X-Repo-Commit": revision}
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            return data

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.is_down = [], False
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def through_mcp(hansard, query):
    async def ask():
        async with Client(build_server(hansard.context)) as client:
            return await client.call_tool("search", {"query": query})

    return asyncio.run(ask()).content[0].text


@needs_model
def test_other_words_find_an_exchange_or_a_memory_and_exact_hits_stay_first(home, hansard, embedded):
    assert found(hansard, QUESTION) == []
    result = hansard("search", "--meaning", QUESTION, "--json")
    assert [(hit["conversation"], hit["approximate"]) for hit in result.json] == [("doctors", True)]
    assert "closest in meaning" in result.err
    assert hansard.json("search", "--meaning", "which breed of puppy")[0]["role"] == "memory"
    assert found(hansard, "--meaning", QUESTION, "--source", "pi") == []
    assert found(hansard, "--meaning", QUESTION, "--until", "2020-01-01") == []
    assert found(hansard, "--meaning", f'"{QUESTION}"') == found(hansard, "--meaning", "qzxvw") == []

    talk(home, f"Print a poster that says: {QUESTION}", id="poster")
    hansard("import")
    hits = hansard.json("search", "--meaning", QUESTION)
    assert [(hit["conversation"], hit["approximate"]) for hit in hits] == [("poster", False), ("doctors", True)]


@needs_model
def test_each_text_is_embedded_once_and_without_its_credentials(home, hansard, embedded):
    hansard("search", "--meaning", QUESTION)
    first = embedded()
    assert any("[redacted" in text for text in first) and KEY not in "".join(first)
    (file,) = home.path.glob(".claude/projects/*/doctors.jsonl")
    last = home.read_jsonl(file)[-1].get("uuid")
    more = {"type": "user", "uuid": "u", "parentUuid": last, "message": {"role": "user", "content": "My car broke"}}
    home.extend_jsonl(file, [more])
    hansard("import")
    assert found(hansard, "--meaning", "automobile repair") == ["doctors"]
    hansard("replay", "--rebuild")
    assert found(hansard, "--meaning", QUESTION) == ["doctors"]
    assert embedded() == [*first, "My car broke\n"]


@needs_model
def test_an_interrupted_run_goes_on_where_it_stopped(hansard, embedded):
    from memory.meaning.service import MeaningSearch

    def stop_at_the_last(done, total):
        if done == total - 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        MeaningSearch(hansard.context).catch_up(stop_at_the_last)
    before = len(embedded())
    assert found(hansard, "--meaning", QUESTION) == ["doctors"]
    assert len(embedded()) == before + 1


@needs_model
def test_forget_reaches_the_vectors(hansard, embedded):
    assert found(hansard, "--meaning", QUESTION) == ["doctors"]
    hansard("forget", "--conversation", "doctors", "--yes")
    assert not vectors_folder(hansard.context).exists()
    assert found(hansard, "--meaning", QUESTION) == []
    (file,) = vectors_folder(hansard.context).glob("*.sqlite")
    with closing(sqlite3.connect(file)) as db:
        assert "doctors" not in "".join(db.iterdump())
    assert os.name == "nt" or file.stat().st_mode & 0o077 == 0


@needs_model
def test_damaged_vectors_are_made_again_and_busy_ones_answer_as_they_are(home, hansard, embedded):
    hansard("search", "--meaning", QUESTION)
    (file,) = vectors_folder(hansard.context).glob("*.sqlite")
    file.write_bytes(b"not a database" * 1000)
    assert found(hansard, "--meaning", QUESTION) == ["doctors"]
    talk(home, "something new")
    hansard("import")
    with locked(file.with_name("embedding.lock"), "embedding", 0):
        result = hansard("search", "--meaning", QUESTION)
    assert "doctors" in result.out and "under way" in result.err


@needs_model
def test_the_setting_makes_it_the_default(hansard, history, monkeypatch):
    monkeypatch.setattr("hansard.mcp_server._CATCH_UP", 120)
    assert "doctors" not in through_mcp(hansard, QUESTION)
    hansard.configure(embedding_model.configuration(by_default=True))
    assert "doctors" in through_mcp(hansard, QUESTION)
    assert (found(hansard, QUESTION), found(hansard, "--no-meaning", QUESTION)) == (["doctors"], [])


@needs_model
def test_only_the_flag_downloads_the_model_and_only_once(hansard, history, hub):
    hansard.configure("[search]\nmeaning = true\n")
    result = hansard.process("search", "butter")
    assert "cake" in result.out and "has not been downloaded" in result.err
    assert hub.asked == []
    hub.is_down = True
    assert "could not download" in hansard.process("search", "--meaning", QUESTION, expect=1).err
    assert not download_folder(hansard.context).exists()
    hub.is_down = False
    assert "doctors" in hansard.process("search", "--meaning", QUESTION).out
    hub.asked.clear()
    assert "doctors" in hansard.process("search", "--meaning", QUESTION).out
    assert hub.asked == []


@needs_model
def test_a_folder_without_a_usable_model_is_named(home, hansard, history):
    hansard.configure('[search]\nmodel = "~/model"\n')
    assert "holds no embedding model" in hansard("search", "--meaning", "cake", expect=1).err
    for name in ("tokenizer.json", "model.onnx"):
        home.write(f"model/{name}", "version https://git-lfs.github.com/spec/v1")
    assert "could not load the model" in hansard("search", "--meaning", "cake", expect=1).err


def test_without_the_extra_the_flag_says_how_to_get_it_and_the_setting_falls_back(hansard, history, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "[meaning]" in hansard("search", "--meaning", "butter", expect=1).err
    hansard.configure("[search]\nmeaning = true\n")
    result = hansard("search", "butter")
    for said in (result.out + result.err, through_mcp(hansard, "butter")):
        assert "cake" in said and "by words alone" in said


def test_the_plain_install_neither_requires_nor_imports_the_extra():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert not [name for name in LIBRARIES if name in " ".join(project["dependencies"]).replace("-", "_")]
    code = "import sys, hansard.cli.search, hansard.web.state, memory.search.fusion; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True, check=True).stdout
    assert not set(LIBRARIES) & set(loaded.split())


def test_a_hook_loads_no_model_whatever_the_setting(hansard, history):
    hansard.configure(embedding_model.configuration(by_default=True))
    places = f"--store={hansard.context.store_path}", f"--cache={hansard.context.cache_dir}"
    event = '{"session_id": "new", "cwd": "/", "prompt": "why do doctors lose their login session?"}'
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    imports = hansard.process("hook", "--agent=claude-code", *places, "prompt", stdin=event, env=env).err
    assert "memory.recall" in imports and "memory.meaning" not in imports
