"""Handing a conversation of 100 MB to another agent, with the backup and the replay that come first."""

from collections.abc import Iterator

from bench import corpus, tools
from bench.corpus import Shape
from bench.corpus.material import Text, source_files
from bench.harness import Bench
from bench.results import Measurement, Result, Target
from fixtures.agents import builder, claude_code
from fixtures.home import Home, Row, json_lines
from fixtures.script import Shell, Turn

SLOW = True
# The bytes that each agent's history takes for a character of a tool's output.
_COPIES = {"codex": 1.4, "gemini-cli": 2, "minimax-code": 1, "opencode": 2}
_OUTPUT = 12_000  # characters
_BOOKKEEPING = 2000  # bytes of each turn, at least
_ID = "01a2ae4d-8360-7093-afc7-fe58b3e2dac7"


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


def tool_output_of(source: str) -> Shape:
    """The same worst case in another agent's format."""

    def shape(home: Home, megabytes: float) -> None:
        text = Text("output")
        files = text.sample(source_files(), 8)
        turns, size = [], 0.0
        while size < megabytes * corpus.MB:
            output = "✓ " + "\n".join(text.excerpt(files)[1] for _ in range(8))[:_OUTPUT]
            turns.append(Turn(text.prose(25), calls=[Shell("make", output)]))
            size += _COPIES[source] * len(output) + _BOOKKEEPING
        builder(source).add_conversation(home, home.project("work/app"), turns, id=_ID)

    shape.__name__ = f"tool_output_of_{source}"  # The bench keeps each home under this name.
    return shape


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
    for source in _COPIES:
        bench.start(tool_output_of(source), megabytes)
        cost = tools.Hansard(bench).run("resume", _ID, "--in", "pi", "--no-start")
        yield Measurement(f"{megabytes:g} MB of tool output in {source}", "hansard", cost)
        yield Target(f"{megabytes:g} MB of tool output in {source}, memory", cost.peak_mb, 250, " MB")
