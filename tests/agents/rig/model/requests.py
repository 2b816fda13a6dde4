"""Reads a request to any of the model APIs as turns, [(role, text)], and tools, {name: Tool}."""

import json
import re
from dataclasses import dataclass

# What Goose, Copilot CLI, Gemini CLI and MiniMax Code put before a prompt, in the same block of text.
_TAGS = r"info-msg|current_datetime|hook_context|plugin-hook-context|system-reminder(?=>\s*<agent-context>)"
PREAMBLE = re.compile(rf"\A(?:\s*<({_TAGS})>.*?</\1>\s*)+", re.DOTALL)


@dataclass(frozen=True)
class Tool:
    namespace: str | None = None
    parameters: tuple = ()  # their names, where the request gives them


def read_gemini(body):
    turns = []
    for message in body.get("contents", []):
        for part in message.get("parts", []):
            if "functionResponse" in part:
                turns.append(("tool", json.dumps(part["functionResponse"], ensure_ascii=False)))
            elif "text" in part:
                turns.append(
                    ("assistant" if message.get("role") == "model" else "user", PREAMBLE.sub("", part["text"]))
                )
    declared = [function for tool in body.get("tools") or [] for function in tool.get("functionDeclarations", [])]
    return turns, _tools(declared)


def read_messages(body):
    """Anthropic's messages, and OpenAI's chat and responses."""
    turns, declared = [], list(body.get("tools") or [])
    for message in body.get("messages") or body.get("input") or []:
        role, kind, content = message.get("role", "user"), message.get("type", ""), message.get("content")
        if kind == "additional_tools":
            declared += message.get("tools", [])
        elif kind.endswith("call_output"):
            turns.append(("tool", _text(message.get("output"))))
        elif role == "tool" or isinstance(content, str):
            turns.append((role, _text(content)))
        else:
            for block in content or []:
                if block.get("type") == "tool_result":
                    turns.append(("tool", _text(block.get("content"))))
                elif isinstance(block.get("text"), str):
                    turns.append((role, block["text"]))
    return [(role, PREAMBLE.sub("", text)) for role, text in turns], _tools(declared)


def _text(content):
    if isinstance(content, str):
        return content
    return "".join(block["text"] for block in content or [] if isinstance(block.get("text"), str))


def _tools(declared):
    tools = {}
    for tool in declared:
        if tool.get("type") == "tool_search":  # Codex offers its subagent tools only on request
            tools["spawn_agent"] = Tool("multi_agent_v1")
        if tool.get("type") == "namespace":
            tools |= {function["name"]: Tool(tool["name"]) for function in tool["tools"]}
        else:
            function = tool.get("function", tool)
            keys = ("parameters", "input_schema", "parametersJsonSchema")
            schema = next((function[key] for key in keys if function.get(key)), {})
            tools[function.get("name")] = Tool(parameters=tuple(schema.get("properties", ())))
    return tools
