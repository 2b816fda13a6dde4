"""JetBrains AI Assistant: chats inside a project's XML state, and for an agent's chat a log of base64 events."""

import base64
import re
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from memory.model import Conversation, Label
from memory.readers._jetbrains_blocks import JetBrainsBlocks
from memory.readers.base import Bundle, File, Transcript, loads, moment

_COMPONENT = "ChatSessionStateTemp"
_HOME = re.compile(r"(.+)[/\\](?:\.config|Library|AppData)[/\\]")


def read(bundle: Bundle) -> Iterator[Conversation | Label]:
    for file in bundle.find("workspace/*.xml"):
        text = bundle.text(file)
        if _COMPONENT in text and (state := _parse(bundle, file, text)) is not None:
            project = _project(bundle, file)
            for chat in state.iterfind(f"component[@name='{_COMPONENT}']//SerializedChat"):
                conversation = _chat(chat, file, project)
                if conversation.id and conversation.messages:
                    yield conversation
                if conversation.fallback:
                    yield Label(conversation.id, conversation.title, project, conversation.started)
    for file in bundle.find("aia-task-history/*.events"):
        task = JetBrainsTask(Conversation(file.stem, file.path))
        bundle.feed(file, bundle.lines(file), task.line)
        bundle.feed(file, task.steps.values(), task.write)
        if task.conversation.messages:
            yield task.conversation


class JetBrainsTask(JetBrainsBlocks):
    def line(self, line: bytes) -> None:
        if not line.strip() or b"AUI_EVENTS_V" in line:
            return
        record = loads(base64.b64decode(line))
        if record["type"].endswith("ChatSessionUserPromptEvent"):
            self.typed(record["prompt"])
        elif record["type"].endswith("ChatSessionMessageBlockEvent"):
            self.update(record["event"])


def _chat(chat: Element, file: File, project: str | None) -> Conversation:
    conversation = Conversation(_option(chat, "uid"), file.path, project)
    conversation.title = _option(chat.find("option/SerializedChatTitle"), "text") or None
    conversation.started = moment(_option(chat.find("option/ChatStatisticInformation"), "timestamp"))
    conversation.updated = moment(_option(chat, "modifiedAt"))
    model = _option(chat, "chatModelId")
    conversation.fallback = model.startswith("agent_")  # then only its prompts are here
    transcript = Transcript(conversation)
    for number, message in enumerate(chat.iterfind("option/list/SerializedChatMessage")):
        text = _option(message, "displayContent").strip() or _option(message, "internalContent")
        id = f"{conversation.id}:{number}"
        if _option(message, "author") != "Assistant":
            transcript.prompt(text, id=id)
        elif text:
            transcript.say(transcript.reply(id=id, model=model or None), text)
    return conversation


def _project(bundle: Bundle, file: File) -> str | None:
    """The file is named after an id, which the list of recent projects ties to a folder."""
    recent = bundle.neighbour(file, "options/recentProjects.xml")
    projects = _parse(bundle, recent, bundle.text(recent)) if recent else None
    for entry in () if projects is None else projects.iter("entry"):
        if any(info.get("projectWorkspaceId") == file.stem for info in entry.iterfind("value/RecentProjectMetaInfo")):
            home = _HOME.match(file.root)
            return entry.get("key", "").replace("$USER_HOME$", home[1] if home else "~")
    return None


def _parse(bundle: Bundle, file: File, text: str) -> Element | None:
    try:
        if "<!DOCTYPE" not in text:  # the IDE writes none, and entities could blow a small file up
            return ElementTree.fromstring(text)
    except ElementTree.ParseError:
        pass
    bundle.skip(file, "a file that is not the IDE's XML")
    return None


def _option(element: Element | None, name: str) -> str:
    option = None if element is None else element.find(f"option[@name='{name}']")
    return "" if option is None else option.get("value", "")
