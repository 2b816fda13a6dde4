"""Conversations that a service holds. They are fetched, or read from an export, only when the user asks."""

MINIMAX_CODE_CLOUD = "minimax-code-cloud"
# Each of these has a module in `exports`.
ACCOUNT_EXPORTS = {"chatgpt": "ChatGPT", "claude-ai": "Claude.ai"}
CLOUD_NAMES = {MINIMAX_CODE_CLOUD: "MiniMax Code cloud", **ACCOUNT_EXPORTS}
# These sources have no folder on any machine, so a backup never marks their items gone and a restore never writes them.
CLOUD_SOURCES = tuple(CLOUD_NAMES)
