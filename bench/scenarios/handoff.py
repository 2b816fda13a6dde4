"""Handing a conversation of 100 MB to another agent, before and after it is in the store."""

from collections.abc import Iterator

from bench import corpus, tools
from bench.harness import Bench
from bench.results import Measurement, Result, Target


def run(bench: Bench) -> Iterator[Result]:
    megabytes = bench.size / 5
    home = bench.start(corpus.one_transcript, megabytes)
    (transcript,) = home.path.glob(".claude/projects/*/*.jsonl")
    hansard = tools.Hansard(bench)
    handoff = ("resume", transcript.stem, "--in", "codex", "--no-start")
    for what, options in (
        ("with its first backup and replay", ()),
        ("again", ()),
        ("with --keep-secrets", ("--keep-secrets",)),
    ):
        cost = hansard.run(*handoff, *options)
        yield Measurement(f"handoff of {megabytes:g} MB, {what}", "hansard", cost)
        yield Target(f"handoff of {megabytes:g} MB, {what}: memory", cost.peak_mb, 250, " MB")
