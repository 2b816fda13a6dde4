"""Handing a conversation of 100 MB to another agent, with the backup and the replay that come first."""

from collections.abc import Iterator

from bench import corpus, tools
from bench.corpus.material import Text, source_files
from bench.harness import Bench
from bench.results import Measurement, Result, Target
from fixtures.agents import claude_code
from fixtures.home import Home, Row, json_lines

SLOW = True


def only_tool_output(home: Home, megabytes: float) -> None:
    """The worst case: no bookkeeping, and in each result a character that makes Python's strings twice as wide."""
    text, project = Text("output"), home.project("work/app")
    files = text.sample(source_files(), 8)
    path = home.write(f"{claude_code.project_folder(project)}/{text.uuid()}.jsonl", b"")
    with path.open("ab") as file:
        while file.tell() < megabytes * corpus.MB:
            id, output = text.uuid(), "\n".join(text.excerpt(files)[1] for _ in range(8))
            said: list[tuple[str, str | list[Row]]] = [
                ("user", f"{text.prose(25)} API_TOKEN={text.noise(24)}"),
                ("assistant", [{"type": "tool_use", "id": id, "name": "Bash", "input": {"command": "make"}}]),
                ("user", [{"type": "tool_result", "tool_use_id": id, "content": f"✓ {output}"}]),
            ]
            file.write(json_lines({"type": role, "cwd": str(project), "message": {"content": it}} for role, it in said))


def run(bench: Bench) -> Iterator[Result]:
    megabytes = bench.size / 5
    for name, shape, options in (
        ("a usual transcript", corpus.one_transcript, ()),
        ("only tool output, with --keep-secrets", only_tool_output, ("--keep-secrets",)),
    ):
        (transcript,) = bench.start(shape, megabytes).path.glob(".claude/projects/*/*.jsonl")
        cost = tools.Hansard(bench).run("resume", transcript.stem, "--in", "codex", "--no-start", *options)
        yield Measurement(f"{megabytes:g} MB of {name}", "hansard", cost)
        yield Target(f"{megabytes:g} MB of {name}, memory", cost.peak_mb, 250, " MB")
