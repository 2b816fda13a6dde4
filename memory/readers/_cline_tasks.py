"""The tasks of Cline's editor extension and its forks: Anthropic messages, with tool calls as blocks or as XML."""

import re
from collections.abc import Iterator
from typing import Any

from memory.model import Charge, Conversation, Found, Label, Message, ToolCall, Usage
from memory.readers.base import Bundle, File, Record, Transcript, count, loads, moment, text_of, without

_XML_TOOL = re.compile(
    "<(execute_command|read_file|write_to_file|replace_in_file|apply_diff|insert_content|search_and_replace"
    "|search_files|list_files|list_code_definition_names|codebase_search|browser_action|web_fetch|use_mcp_tool"
    "|access_mcp_resource|ask_followup_question|attempt_completion|plan_mode_respond|new_task|switch_mode"
    "|update_todo_list)>"
)
_OPENING = re.compile(r"<(\w+)>")
_RESULT = re.compile(r"\[\w+[^\n]*\] Result:")
_TYPED = re.compile("<(task|user_message|feedback|answer)>")
# Tools that are only a way of speaking to the user, and the argument with the words.
_SPEECH = {"attempt_completion": "result", "plan_mode_respond": "response", "ask_followup_question": "question"}
TASK_TEXTS = ("tasks/*/command-output/*",)


def read_tasks(bundle: Bundle, *, input_includes_cache: bool = False) -> Iterator[Found]:
    # The first releases gave the file another name.
    for file in bundle.find("*tasks/*/api_conversation_history.json") or bundle.find("*tasks/*/claude_messages.json"):
        yield _task(bundle, file, input_includes_cache)
    for file in bundle.find("*state/taskHistory.json"):
        yield from _labels(bundle, file)


def _labels(bundle: Bundle, file: File) -> list[Label]:
    labels: list[Label] = []
    bundle.feed(
        file, _items(bundle, file), lambda item: labels.append(Label(str(item["id"]), project=_workspace(item)))
    )
    return labels


def _task(bundle: Bundle, file: File, input_includes_cache: bool) -> Conversation:
    conversation = Conversation(file.folder.rpartition("/")[2], file.path)
    if isinstance(item := bundle.document(bundle.neighbour(file, f"{file.folder}/history_item.json")), dict):
        conversation.project = _workspace(item)
        if parent := item.get("parentTaskId"):
            conversation.parent, conversation.relation = parent, "subagent"
    bundle.feed(file, _items(bundle, file), _ClineTask(conversation).message)

    def shown(entry: Record) -> None:
        time = moment(entry.get("ts"))
        conversation.started, conversation.updated = conversation.started or time, time
        if cost := (entry.get("contextCondense") or {}).get("cost"):
            conversation.charges.append(Charge(Usage(cost=cost), str(entry["ts"]), time))
        elif entry.get("say") in ("api_req_started", "subagent_usage"):
            usage = _usage(loads(entry["text"]), input_includes_cache)
            model = (entry.get("modelInfo") or {}).get("modelId")
            conversation.charges.append(Charge(usage, str(entry["ts"]), time, model))

    if screen := bundle.neighbour(file, f"{file.folder}/ui_messages.json"):
        bundle.feed(screen, _items(bundle, screen), shown)
    return conversation


class _ClineTask(Transcript):
    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._waiting: ToolCall | None = None  # an XML call has no id, and the next message answers it
        self._spoken: set[str] = set()

    def message(self, record: Record) -> None:
        content, time = record["content"], record.get("ts")
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if record.get("isSummary"):
            self.add("summary", text_of(blocks), time=time)
        elif record["role"] == "assistant":
            self._assistant(self.reply(time=time, model=(record.get("modelInfo") or {}).get("modelId")), blocks)
        else:
            self._user(blocks, time)

    def _assistant(self, reply: Message, blocks: list[Record]) -> None:
        self._waiting = None
        for block in blocks:
            if block["type"] == "text":
                self._text(reply, block["text"])
            elif block["type"] == "reasoning":
                self.think(reply, text_of(block))
            elif block["type"] == "tool_use" and block["name"] in _SPEECH:
                self._spoken.add(block["id"])
                self.say(reply, text_of(block["input"].get(_SPEECH[block["name"]])))
            else:
                self.blocks(reply, [block])

    def _text(self, reply: Message, text: str) -> None:
        tool = _XML_TOOL.search(text)
        words = text[: tool.start()] if tool else text
        self.think(reply, _inside(words, "thinking"))
        self.say(reply, without(words, "thinking").strip())
        if tool:
            name, arguments = tool[1], _elements(_inside(text, tool[1]))
            if name in _SPEECH:
                self.say(reply, arguments.get(_SPEECH[name], ""))
            else:
                self._waiting = self.call(reply, name, arguments)

    def _user(self, blocks: list[Record], time: Any) -> None:
        self.results([block for block in blocks if block.get("tool_use_id") not in self._spoken])
        if self._waiting:
            output = without(text_of(blocks), "environment_details")
            self._waiting.result = _RESULT.sub("", output, count=1).strip() if _RESULT.match(output) else output
            self._waiting.failed = "The tool execution failed" in output
        for block in blocks:
            spoken = block.get("tool_use_id") in self._spoken
            text = without(text_of(block.get("content") if spoken else block), "environment_details")
            typed = _TYPED.search(text)
            # A file that a tool has read may hold these tags too.
            if typed and not (self._waiting and typed[1] in ("task", "answer")):
                self.prompt(_inside(text, typed[1]), time=time)
        self._waiting = None


def _inside(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def _elements(text: str) -> dict[str, str]:
    """`<a>1</a><b>2</b>` as a dict. It is not real XML: nothing in it is escaped."""
    found, at = {}, 0
    while (opening := _OPENING.search(text, at)) and (at := text.find(f"</{opening[1]}>", opening.end())) >= 0:
        found[opening[1]] = text[opening.end() : at].strip("\n")
    return found


def _items(bundle: Bundle, file: File) -> list[Any]:
    document = bundle.document(file)
    if document is not None and not isinstance(document, list):
        bundle.skip(file, "a file that is not a JSON list")
    return document if isinstance(document, list) else []


def _workspace(item: Record) -> str | None:
    return text_of(item.get("workspace") or item.get("cwdOnTaskInitialization")) or None


def _usage(request: Record, input_includes_cache: bool) -> Usage:
    fresh, output, read, written = map(count, map(request.get, ("tokensIn", "tokensOut", "cacheReads", "cacheWrites")))
    if input_includes_cache and fresh >= read + written:
        fresh -= read + written
    return Usage(fresh, output, read, written, cost=request.get("cost"))
