import csv
import io
import random
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from fixtures.home import Home, Tokens
from fixtures.script import Turn
from memory.index.records import Tokens as IndexedTokens
from memory.prices import PriceList
from tests.memory.archive import talk

MILLION = Tokens(input=100_000, cached=50_000, output=850_000)
SONNET = "claude-sonnet-4-5"  # $3 for input, $0.30 cached and $15 for output


def day(month, number):
    return datetime(2026, month, number, 12).astimezone()


def test_a_cost_that_the_agent_does_not_report_is_estimated_and_marked(home, hansard):
    talk(home, Turn("one", tokens=MILLION), model=SONNET)
    hansard("backup")
    (row,) = hansard.json("usage")
    assert (row["cost"], row["estimated_cost"], row["total_cost"]) == (None, 13.065, 13.065)
    assert (row["replies"], row["priced_replies"], row["unpriced_models"]) == (1, 1, [])
    assert "~$13.0" in hansard("usage").out


def test_a_reported_cost_is_never_estimated_again(home, hansard):
    talk(home, "one", source="pi")
    hansard.configure('[prices."*"]\ninput = 1000\noutput = 1000\n')
    hansard("backup")
    (row,) = hansard.json("usage")
    assert row["total_cost"] == row["cost"] > 0
    assert (row["estimated_cost"], row["priced_replies"]) == (None, 1)
    assert "~" not in hansard("usage").out


def test_the_price_of_a_long_context_goes_by_each_call(home, hansard):
    turns = [Turn(f"turn {n}", tokens=Tokens(input=size)) for n, size in enumerate((150_000, 150_000, 250_000))]
    talk(home, *turns, model="gemini-2.5-pro", at=day(1, 5))  # then $1.25, and $2.50 past 200,000
    hansard("backup")
    assert [row["estimated_cost"] for row in hansard.json("usage")] == [0.3 * 1.25 + 0.25 * 2.5]


def test_a_model_without_a_price_is_named_until_the_configuration_gives_one(home, hansard):
    talk(home, "known", model=SONNET)
    talk(home, Turn("unknown", tokens=MILLION), "again", model="Acme-1.5")
    hansard("backup")
    shown = hansard("usage")
    assert "covers 1 of 3 replies" in shown.out
    assert "No price is known for Acme-1.5." in shown.out
    assert "~$0.0008+" in shown.out
    assert hansard.json("usage")[0]["unpriced_models"] == ["Acme-1.5"]

    hansard.configure(
        '[prices."acme-*"]\ninput = 9\noutput = 9\n[prices."ACME-1.5"]\ninput = 2\noutput = 4\ncache_read = 0.5\n'
        f"[prices.{SONNET}]\ninput = 1\noutput = 0\n"
    )
    costs = {row["model"]: row["estimated_cost"] for row in hansard.json("usage", "--by", "model")}
    assert costs == {"Acme-1.5": pytest.approx(3.625 + 330e-6), SONNET: pytest.approx(120e-6)}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[prices.gpt-5.5]\ninput = 1\noutput = 1", "goes in quotes"),
        ("[prices.a]\ninput = -1\noutput = 1", "line 2: `prices.a.input`"),
        ("[prices.a]\ninput = nan\noutput = 1", "`prices.a.input`"),
        ("[prices.a]\ninput = 1\noutput = 1\ncached = 1", "line 4: `prices.a.cached` is not a known key"),
        ("[prices.a]\ninput = 1", "`output`"),
    ],
)
def test_a_wrong_price_is_refused_and_stops_no_backup(home, hansard, text, cause):
    talk(home, "one")
    hansard.configure(text)
    hansard("backup")
    assert cause in hansard("usage", expect=1).err


def test_estimates_are_what_the_price_list_itself_calculates():
    from genai_prices import Usage, calc_price

    rng, prices = random.Random(5), PriceList({})
    models = SONNET, "claude-opus-4-6", "gpt-5.5", "o3", "gemini-2.5-pro", "deepseek-chat", "MiniMax-M2", "kimi-k2"
    for _ in range(200):
        model, time = rng.choice(models), rng.uniform(1.73e9, 1.8e9)
        tokens = IndexedTokens(*(rng.randrange(150_000) for _ in range(4)))
        size = tokens.total - tokens.output
        cached = {"cache_read_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write}
        usage = Usage(input_tokens=size, output_tokens=tokens.output, **cached)
        expected = calc_price(usage, model, genai_request_timestamp=datetime.fromtimestamp(time, UTC)).total_price
        assert prices.rates(model, time, size).cost_of(*tokens[:4]) == pytest.approx(float(expected))


def test_a_model_is_found_however_an_agent_spells_it():
    def rates(name):
        return PriceList({}).rates(name, None, 0)

    assert rates("anthropic/claude-sonnet-4.5") == rates("Claude-Sonnet-4-5-20250929") == rates(SONNET) is not None
    assert rates("models/gemini-2.5-pro") == rates("gemini-2.5-pro") is not None
    assert all(map(rates, ("qwen3-coder-plus", "glm-4.6", "us.anthropic.claude-sonnet-4-5-20250929-v1:0")))
    assert not any(map(rates, ("auto", "openrouter/auto", "<synthetic>", "qwen3:8b", "/", " ", None)))


def test_rows_go_by_several_keys_and_add_up_alike(home, hansard, tmp_path):
    first = talk(home, "sunday", at=day(3, 1), model=SONNET)
    talk(home, "monday", "again", at=day(3, 2), model=SONNET)
    talk(home, "saturday", at=day(2, 28), source="codex")
    hansard("backup")
    store = hansard.context.store_path
    talk(other := Home(tmp_path / "grace"), "elsewhere", at=day(3, 8), model=SONNET)
    hansard.use(other)("backup", "--store", store)
    hansard.use(home)

    def rows(by, *options):
        return [
            (*(row[key] for key in by.split(",")), row["replies"])
            for row in hansard.json("usage", "--by", by, *options)
        ]

    assert rows("week") == [("2026-02-23", 2), ("2026-03-02", 3)]
    assert rows("month,source") == [("2026-02", "codex", 1), ("2026-03", "claude-code", 4)]
    assert rows("source,day", "--limit", "2") == [("claude-code", "2026-03-01", 1), ("claude-code", "2026-03-02", 2)]
    assert rows("month", "--since", "2026-03") == [("2026-03", 4)]
    assert rows("month", "--until", "2026-02") == [("2026-02", 1)]
    assert [replies for _, replies in rows("machine")] == [4, 1]
    assert len({name for name, _ in rows("machine")}) == 2
    assert hansard.json("usage", "--by", "Month", "--by", "source") == hansard.json("usage", "--by", "month, source")
    conversations = hansard.json("usage", "--by", "conversation")
    assert (first.id, "claude-code", "sunday") in [
        (one["conversation"], one["source"], one["title"]) for one in conversations
    ]
    by_day = sum(row["total_cost"] for row in hansard.json("usage"))
    assert sum(row["total_cost"] for row in conversations) == pytest.approx(by_day)
    assert "does not know `year`" in hansard("usage", "--by", "day,year", expect=2).err


def test_csv_has_the_same_figures_and_no_formula(home, hansard):
    talk(home, '=HYPERLINK("x"), "y"', model="@model")
    talk(home, Turn("plain", tokens=MILLION), model=SONNET)
    hansard("backup")
    priced, odd = csv.DictReader(io.StringIO(hansard("usage", "--by", "conversation,model", "--csv").out))
    assert (priced["title"], priced["total_tokens"], priced["cost"], priced["total_cost"]) == (
        "plain",
        "1000000",
        "",
        "13.065",
    )
    assert (odd["title"], odd["model"], odd["unpriced_models"]) == ('\'=HYPERLINK("x"), "y"', "'@model", "'@model")
    assert hansard("usage", "--csv", "--until", "2020-01").out.startswith('"day","conversations"')
    hansard("usage", "--csv", "--json", expect=2)


def test_only_usage_loads_the_price_list_and_it_opens_no_socket(home):
    talk(home, "one", model=SONNET)
    script = """if True:
        import sys
        from hansard.main import run
        sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and print("ONLINE"))
        for command in ("import", "conversations", "usage"):
            run([command])
            print("loaded", command, "genai_prices" in sys.modules)"""
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert [line.split()[-1] for line in out.splitlines() if line.startswith("loaded")] == ["False", "False", "True"]
    assert "ONLINE" not in out
