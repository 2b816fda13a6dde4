"""How an agent is described, and found on this machine. The descriptions themselves are in `backup.sources`.

A `declaration` names an agent's roots and what to take from each. `roots` turns those into folders here, `allowlist`
decides about each path below one, and `extractors` tell which conversation and project a file belongs to. `custom`
reads declarations from the configuration, and `enabled` keeps the user's choice of agents. `databases` opens an
agent's SQLite file, and `loader` finds an agent's module in any package.

What an allowlist does not take is a credential, unwanted or unknown (`left_out`). `history_signs` guesses whether
something unknown is history, `additions` keeps what the user has allowed of it, and `links` says which links to follow.
"""
