"""What tokens cost: the user's own prices, and else the list that comes with `genai-prices`. Nothing goes online."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, NamedTuple

import msgspec

from backup.config import Section, check_section, mistake
from backup.context import Context

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_Dollars = Annotated[float, msgspec.Meta(ge=0, le=1e6)]
# The list tells most makers from a model's name. These are asked next, and the reseller last.
_OTHER_PROVIDERS = ("zai", "aws")
_RESELLER = "openrouter"


class Rates(NamedTuple):
    """In US dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    @classmethod
    def of(cls, input: float, output: float, cache_read: float | None, cache_write: float | None) -> "Rates":
        """Cached tokens without a rate of their own cost as much as other input."""
        return cls(input, output, *(input if rate is None else rate for rate in (cache_read, cache_write)))

    def cost_of(self, input: int, output: int, cache_read: int, cache_write: int) -> float:
        fresh = self.input * input + self.output * output
        return (fresh + self.cache_read * cache_read + self.cache_write * cache_write) / 1e6


class ConfiguredPrice(Section, frozen=True):
    input: _Dollars
    output: _Dollars
    cache_read: _Dollars | None = None
    cache_write: _Dollars | None = None


class PriceList:
    def __init__(self, overrides: Mapping[str, Rates]) -> None:
        """`overrides` are by a model's name in lower case, in which `*` stands for anything."""
        self._overrides = overrides
        self._models: dict[str, Rates | ModelInfo | None] = {}
        self._listed: dict[tuple[int, int], Rates] = {}

    @classmethod
    def load(cls, context: Context) -> "PriceList":
        overrides = {}
        for name, values in context.config.prices.items():
            if isinstance(values, dict) and any(isinstance(value, dict) for value in values.values()):
                reason = 'holds a table: a name with a dot goes in quotes, as in [prices."gpt-5.5"]'
                raise mistake(context.config_file, ("prices", name), reason)
            price = check_section(context.config_file, values, ConfiguredPrice, "prices", name)
            overrides[name.strip().lower()] = Rates.of(price.input, price.output, price.cache_read, price.cache_write)
        return cls(overrides)

    def rates(self, model: str | None, time: float | None, context_size: int) -> Rates | None:
        """Those in force at that time, for a call with that many tokens of input, cached or not."""
        if not model:
            return None
        if model not in self._models:
            name = model.strip().lower()
            self._models[model] = self._override(name) or _listed_model(name)
        found = self._models[model]
        if found is None or isinstance(found, Rates):
            return found
        price = found.get_prices(_moment(time))
        # The list's objects last as long as the process, so their ids are never used again.
        if (key := (id(price), context_size)) not in self._listed:
            listed = price.input_mtok, price.output_mtok, price.cache_read_mtok, price.cache_write_mtok
            input, output, read, written = (_rate(one, context_size) for one in listed)
            self._listed[key] = Rates.of(input or 0, output or 0, read, written)
        return self._listed[key]

    def _override(self, name: str) -> Rates | None:
        """That of this very name, or else of the longest pattern that fits it."""
        for pattern in sorted(self._overrides, key=lambda pattern: (pattern != name, -len(pattern))):
            if re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), name):
                return self._overrides[pattern]
        return None


def _moment(time: float | None) -> datetime:
    with suppress(OverflowError, OSError, ValueError):
        if time:
            return datetime.fromtimestamp(time, UTC)
    return datetime.now(UTC)


def _rate(listed: object, context_size: int) -> float | None:
    """A call past a tier's start pays that tier's rate for all of its tokens."""
    from genai_prices.types import TieredPrices

    if isinstance(listed, TieredPrices):
        listed = next((tier.price for tier in reversed(listed.tiers) if context_size > tier.start), listed.base)
    return None if listed is None else float(str(listed))


def _listed_model(name: str) -> "ModelInfo | None":
    # The list takes longer to load than most commands take to run. It goes online only through its `UpdatePrices`.
    from genai_prices.data_snapshot import get_snapshot

    snapshot = get_snapshot()
    for provider, spelling in _spellings(name):
        with suppress(LookupError):
            return snapshot.find_provider_model(spelling, None, provider, None)[1]
    # The reseller puts the maker before each name, and has makers that the list lacks.
    ending = "/" + name.rpartition("/")[2]
    resold = (one for provider in snapshot.providers if provider.id == _RESELLER for one in provider.models)
    return next((one for one in resold if one.id.lower().endswith(ending)), None)


def _spellings(name: str) -> Iterator[tuple[str | None, str]]:
    """Each provider to ask, and under which name. Agents often put the provider first, as in `openai/gpt-5`."""
    if "/" in name:
        provider, _, rest = name.partition("/")
        yield provider, rest
        yield _RESELLER, name
    for other in (None, *_OTHER_PROVIDERS):
        yield other, name.rpartition("/")[2]
