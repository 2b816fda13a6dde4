"""Claude's export: one zip, or one for each sort of thing. It has the text of attachments, and not their files."""

from collections.abc import Iterator

from backup.cloud.exports.declaration import AccountExport, ConversationFacts, Record, Text, seconds
from backup.store import Kind


def _conversation(record: Record) -> ConversationFacts | None:
    if not isinstance(messages := record.get("chat_messages"), list):
        return None
    ids = frozenset(str(message.get("uuid")) for message in messages if isinstance(message, dict))
    return ConversationFacts(record.get("uuid"), seconds(record.get("updated_at")), ids)


def _texts(record: Record) -> Iterator[Text]:
    if "uuid" in record and ("docs" in record or "prompt_template" in record):
        yield from _of_project(record)
    else:
        yield from _memories(record)


def _memories(record: Record) -> Iterator[Text]:
    account = ("accounts", str(record.get("account_uuid") or "unknown")[:8])
    if "conversations_memory" in record:
        yield Text(Kind.MEMORY, (*account, "memory.md"), record["conversations_memory"] or "")
    for project, text in (record.get("project_memories") or {}).items():
        yield Text(Kind.MEMORY, ("projects", project, "memory.md"), text or "")
    for file in record.get("memory_files") or ():
        path = (*account, "memories", *file["path"].strip("/").split("/"))
        yield Text(Kind.MEMORY, path, file["content"] or "", seconds(file.get("updated_at")))


def _of_project(project: Record) -> Iterator[Text]:
    """Not the record itself, which has its creator's name."""
    folder, updated = ("projects", project["uuid"]), seconds(project.get("updated_at"))
    about = "\n\n".join(filter(None, (project.get("name"), project.get("description"))))
    yield Text(Kind.INSTRUCTIONS, (*folder, "about.md"), about, updated)
    yield Text(Kind.INSTRUCTIONS, (*folder, "instructions.md"), project.get("prompt_template") or "", updated)
    for document in project.get("docs") or ():
        # Two documents may have one name.
        path = (*folder, "docs", document["uuid"], document.get("filename") or "untitled")
        yield Text(Kind.INSTRUCTIONS, path, document.get("content") or "")


EXPORT = AccountExport(
    "https://claude.ai",
    lists=r"(conversations|memories|projects)(-\d+)?\.json|(memories|projects)/[^/]+\.json",
    parts=r"(conversations|memories|projects)-\d+|data-.*batch-\d+",
    conversation=_conversation,
    texts=_texts,
)
