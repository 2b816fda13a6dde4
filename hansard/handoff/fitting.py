"""Keeps the end of a conversation within a budget of tokens, and never holds much more than that in memory."""

from collections import deque

from hansard.handoff.records import Utterance
from memory.recall.quoting import tokens_in
from memory.replay.cleaning import encoded

_SHORT_OUTPUT = 120  # tokens that an old tool output keeps
_FRAMING = 30  # tokens for an utterance's role, id and the like, and for the reply that may have to be made up for it


def shortened(text: str, tokens: int) -> str:
    """The beginning, and the end, where errors are."""
    if tokens_in(text) <= tokens:
        return text
    data, room = text.encode(errors="replace"), max(3 * tokens - 50, 0)
    head, tail = data[: room - room // 3].decode(errors="ignore"), data[len(data) - room // 3 :].decode(errors="ignore")
    return f"{head}\n[… {len(text) - len(head) - len(tail):,} characters left out …]\n{tail}"


class _Sized:
    def __init__(self, utterance: Utterance) -> None:
        self.utterance, self.is_shortened = utterance, False
        self.measure()

    def measure(self) -> None:
        call = self.utterance.call
        self.tokens = _FRAMING + tokens_in(self.utterance.text)
        if call:
            self.tokens += tokens_in(call.name) + tokens_in(encoded(call.arguments)) + tokens_in(call.result)


class Window:
    """Makes room in three steps: it shortens old tool output, then any huge utterance, and then drops the oldest."""

    def __init__(self, budget: int) -> None:
        self.dropped = 0
        self._budget, self._tokens = budget, 0
        self._kept: deque[_Sized] = deque()
        self._opening: _Sized | None = None  # the prompt of a turn whose first replies were dropped
        self._with_long_output: deque[tuple[_Sized, int]] = deque()
        self._long_output_tokens = 0
        self._huge: list[_Sized] = []

    def add(self, utterance: Utterance) -> None:
        sized = _Sized(utterance)
        self._kept.append(sized)
        self._tokens += sized.tokens
        if utterance.call and (output := tokens_in(utterance.call.result)) > _SHORT_OUTPUT:
            self._with_long_output.append((sized, output))
            self._long_output_tokens += output
        if sized.tokens > self._budget // 4:
            self._huge.append(sized)
        # Whatever has to go at twice the budget would have to go in the end too.
        self.shrink_to(2 * self._budget)

    def shrink_to(self, limit: int) -> None:
        recent = self._budget // 4  # The newest output is what the next reply builds on, so this much of it stays.
        while self._tokens > limit and len(self._with_long_output) > 1 and self._long_output_tokens > recent:
            self._shorten_output(self._next_with_long_output())
        while self._tokens > limit and self._huge:
            self._shorten_all(self._huge.pop(0))
        while self._tokens > limit and len(self._kept) > 1:
            self._drop_oldest()

    def start_at_a_prompt(self) -> None:
        """Drop the rest of a turn that has lost its start, unless that is most of what is left."""
        kept = list(self._kept)
        next_turn = next((at for at, sized in enumerate(kept) if sized.utterance.is_prompt), 0)
        if sum(sized.tokens for sized in kept[:next_turn]) < self._tokens // 2:
            for _ in range(next_turn):
                self._drop_oldest()

    @property
    def utterances(self) -> list[Utterance]:
        return [sized.utterance for sized in (self._opening, *self._kept) if sized]

    @property
    def unbroken_from(self) -> int:
        """The position in the original from which nothing was dropped."""
        return self._kept[0].utterance.position

    @property
    def shortened(self) -> int:
        return sum(sized.is_shortened for sized in (self._opening, *self._kept) if sized)

    def _next_with_long_output(self) -> _Sized:
        sized, output = self._with_long_output.popleft()
        self._long_output_tokens -= output
        return sized

    def _shorten_output(self, sized: _Sized) -> None:
        if call := sized.utterance.call:
            call.result = shortened(call.result, _SHORT_OUTPUT)
        self._measure_again(sized)

    def _shorten_all(self, sized: _Sized) -> None:
        utterance, share = sized.utterance, self._budget // 4 - _FRAMING
        if sized.tokens <= self._budget // 4:
            return
        utterance.text = shortened(utterance.text, share // 4 if utterance.call else share)
        if call := utterance.call:
            call.result = shortened(call.result, share // 2)
            if tokens_in(arguments := encoded(call.arguments)) > share // 4:
                # Escaping can double the length of JSON that is put in a string.
                call.arguments = {"input": shortened(arguments, share // 8)}
        self._measure_again(sized)

    def _measure_again(self, sized: _Sized) -> None:
        self._tokens -= sized.tokens
        sized.measure()
        self._tokens += sized.tokens
        sized.is_shortened = True

    def _drop_oldest(self) -> None:
        oldest = self._kept.popleft()
        if self._with_long_output and self._with_long_output[0][0] is oldest:
            self._next_with_long_output()
        if oldest.utterance.is_prompt:
            self._opening = oldest
        else:
            self._forget(oldest)
        if self._opening and self._kept[0].utterance.is_prompt:
            self._forget(self._opening)
            self._opening = None

    def _forget(self, sized: _Sized) -> None:
        self._tokens -= sized.tokens
        self.dropped += 1
        if sized in self._huge:
            self._huge.remove(sized)
