"""Continues a conversation in another agent.

history   the messages that the source's model saw      cleaning  makes entries of them that every provider takes
fitting   shortens and drops entries to fit a budget    briefing  stands in for what was dropped
compose   runs those, and gives turns or a document     agents/   spell the turns in one agent's format
targets   the agents that can take a conversation       plan      plans one handoff
unloaded  files that only the source's agent loads      unused    whether an undo may remove a handoff

`memory.handoff_marker` later recognises the new conversation, and `restore.new_conversation` does the writing.
"""

# The smallest of the native targets' usual context windows is 128,000 tokens. The agent's own prompt and tools take up
# to 30,000 of it, and the agent compacts well before it is full.
NATIVE_BUDGET = 60_000
# Agents read at most about 25,000 tokens of a file in one call.
BRIEFING_BUDGET = 15_000
SMALLEST_BUDGET = 2_000
