"""One of the user's settings files, in which only Hansard's own entries are changed."""

import codecs
import json
import re
from pathlib import Path
from typing import Any

from backup.errors import HansardError
from hansard.wiring import jsonc, toml
from hansard.wiring.parts import NAME, Hooks, McpServer

UNCHANGED = "Nothing was changed."
_OWN_HOOK = re.compile(r" -m hansard hook ")
_OWN_SERVER = re.compile(r'-m(?:", "| )hansard(?:", "| )mcp\b')
_VARIABLES = ("env", "environment")


class Settings:
    """`made` names the containers that Hansard added, here or earlier. Only those go again once they are empty."""

    def __init__(self, path: Path, content: bytes | None, made: set[str]) -> None:
        self._path, self._made, self._is_toml = path, made, path.suffix == ".toml"
        self._mark = codecs.BOM_UTF8 if (content or b"").startswith(codecs.BOM_UTF8) else b""
        try:
            self._text = (content or b"").decode("utf-8-sig")
        except UnicodeDecodeError:
            raise HansardError(f"{path} is not UTF-8 text", f"{UNCHANGED} Save it as UTF-8 and try again.") from None
        if not self._is_toml and not self._text.strip():
            self._text += "{}\n"
            made.add(self._name(()))
        self._original, self._content = self._text, content
        self._read()

    @property
    def content(self) -> bytes | None:
        """None for no file."""
        if self._text == self._original:
            return self._content
        if str(self._path) in self._made and self._text.strip() in ("", "{}"):
            return None
        if self._name(()) in self._made and self._text.strip() == "{}":
            return self._mark + self._text.partition("{")[0].encode()
        return self._mark + self._text.encode()

    def put(self, part: McpServer | Hooks) -> None:
        if isinstance(part, McpServer):
            self._put_server(part)
        else:
            self._put_hooks(part.events)

    def remove(self, part: McpServer | Hooks) -> None:
        if isinstance(part, Hooks):
            self._put_hooks({})
        elif _OWN_SERVER.search(json.dumps(self.server(part), default=str)):
            self._remove(part.key, NAME)
            self._prune(part.key)

    def server(self, part: McpServer) -> Any:
        return self._container({}, part.key).get(NAME)

    def _put_server(self, part: McpServer) -> None:
        old = self.server(part)
        if old is not None and not (isinstance(old, dict) and _OWN_SERVER.search(json.dumps(old, default=str))):
            message = f"{self._path} already has a server `{NAME}`, which `hansard install` did not write"
            raise HansardError(message, f"{UNCHANGED} Remove or rename it, and try again.")
        # What the user or the agent has added to the entry stays.
        entry = (old or {}) | part.entry
        for key in _VARIABLES:
            if old and isinstance(old.get(key), dict):
                entry[key] = old[key] | part.entry.get(key, {})
        if entry == old:
            return
        if self._is_toml:
            self._edit(toml.put(self._text, (part.key, NAME), entry))
        else:
            self._make({}, part.key)
            self._edit(jsonc.put(self._text, (part.key, NAME), entry))

    def _put_hooks(self, events: dict[str, list[dict[str, Any]]]) -> None:
        for event, groups in (dict.fromkeys(self._container({}, "hooks"), ()) | events).items():
            present = self._container([], "hooks", event) if groups else self.data["hooks"][event]
            own = [(n, group) for n, group in enumerate(present if isinstance(present, list) else ()) if _own(group)]
            if [group for _, group in own] == list(groups):
                continue
            # In place where it can be: Codex remembers which hooks are trusted by their positions.
            if len(own) == len(groups) and all(len(group["hooks"]) == 1 for _, group in own):
                for (n, _), group in zip(own, groups, strict=True):
                    self._edit(jsonc.put(self._text, ("hooks", event, n), group))
                continue
            for n, group in reversed(own):
                if len(_own(group)) == len(group["hooks"]):
                    self._remove("hooks", event, n)
                else:
                    for place in reversed(_own(group)):
                        self._remove("hooks", event, n, "hooks", place)
            for group in groups:
                self._make({}, "hooks")
                self._make([], "hooks", event)
                self._edit(jsonc.put(self._text, ("hooks", event, len(self.data["hooks"][event])), group))
            self._prune("hooks", event)
        self._prune("hooks")

    def _container(self, empty: Any, *keys: str) -> Any:
        found = (self._container({}, *keys[:-1]) if keys[1:] else self.data).get(keys[-1], empty)
        if not isinstance(found, type(empty)):
            kind = "a list" if empty == [] else "a table" if self._is_toml else "an object"
            raise HansardError(f"{self._path}: `{'.'.join(keys)}` is not {kind}", f"{UNCHANGED} Correct it first.")
        return found

    def _make(self, empty: Any, *keys: str) -> None:
        if self._container(empty, *keys) is empty:
            self._edit(jsonc.put(self._text, keys, empty))
            self._made.add(self._name(keys))

    def _prune(self, *keys: str) -> None:
        parent = self._container({}, *keys[:-1]) if keys[1:] else self.data
        if self._name(keys) in self._made and parent.get(keys[-1]) in ({}, []):
            self._remove(*keys)
            self._made.discard(self._name(keys))

    def _name(self, keys: tuple[str, ...]) -> str:
        return f"{self._path}#{'.'.join(keys)}"

    def _remove(self, *keys: Any) -> None:
        self._edit((toml.remove if self._is_toml else jsonc.remove)(self._text, keys))

    def _edit(self, text: str) -> None:
        self._text = text
        self._read()

    def _read(self) -> None:
        try:
            self.data = (toml.parse if self._is_toml else jsonc.parse)(self._text)
        except ValueError as error:
            message = f"{self._path} is not valid {'TOML' if self._is_toml else 'JSON'}: {error}"
            raise HansardError(message, f"{UNCHANGED} Correct it and try again.") from None


def _own(group: Any) -> list[int]:
    """The places of Hansard's handlers in a group."""
    handlers = group.get("hooks") if isinstance(group, dict) else None
    return [
        place
        for place, handler in enumerate(handlers if isinstance(handlers, list) else ())
        if isinstance(handler, dict) and _OWN_HOOK.search(str(handler.get("command")))
    ]
