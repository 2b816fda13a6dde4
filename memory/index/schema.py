"""The index's tables. Nothing migrates: an index of another version is rebuilt."""

# Raise this with any change to the tables, to `terms.searchable`, or to what replay or redaction make of a message.
VERSION = 13

# A row's number says where it belongs: the bits of its conversation, then its position, then its place among the
# message's calls. So a conversation is one range of each table, and a search filters its matches without a join.
CALL_BITS = 14
CONVERSATION_SHIFT = 22 + CALL_BITS
MAX_CALLS = 1 << CALL_BITS
MAX_MESSAGES = 1 << (CONVERSATION_SHIFT - CALL_BITS)

# Every time zone's day begins on a quarter hour.
SPEND_SECONDS = 900
# Some models cost more once a call has more input than this. Calls on either side of one are never summed together.
CONTEXT_TIERS = (32_000, 100_000, 128_000, 200_000, 256_000, 272_000, 512_000)

_WORDS = "fts5(text, content='', tokenize='porter unicode61 remove_diacritics 2')"
_TOKENS = "input INTEGER, output INTEGER, cache_read INTEGER, cache_write INTEGER, reasoning_tokens INTEGER, cost REAL"
# `places` is a JSON list of each machine that has it, with the folder that it is stored under there. The rest is what
# `ProjectIdentity` makes of one of those, while `project` stays as the reader gave it.
_PROJECT = "places TEXT, project_id TEXT, project_stored TEXT, project_here TEXT, project_main TEXT"

TABLES = f"""
PRAGMA user_version = {VERSION};

-- What has been replayed. A unit is the items that are read together, from every machine.
CREATE TABLE machines (id TEXT PRIMARY KEY, label TEXT, snapshot TEXT);
CREATE TABLE readers (source TEXT PRIMARY KEY, version TEXT);
CREATE TABLE units (number INTEGER PRIMARY KEY, source TEXT, name TEXT, UNIQUE (source, name));
CREATE TABLE items (machine TEXT, key TEXT, unit INTEGER, PRIMARY KEY (machine, key)) WITHOUT ROWID;
CREATE INDEX items_by_unit ON items (unit);
CREATE TABLE neighbours (unit INTEGER, path TEXT, PRIMARY KEY (unit, path)) WITHOUT ROWID;
CREATE INDEX neighbours_by_path ON neighbours (path);
CREATE TABLE skips (unit INTEGER, path TEXT, reason TEXT, serious INTEGER, count INTEGER);
CREATE INDEX skips_by_unit ON skips (unit);

-- The `own_` columns are the reader's words, before labels and other conversations are taken into account.
-- A conversation is hidden when another unit has a better record of it.
-- One with a counted or short id has a suffix, which is a part of `id` while another conversation has that id too.
CREATE TABLE conversations (
    number INTEGER PRIMARY KEY, source TEXT, id TEXT, project TEXT, title TEXT, parent TEXT, relation TEXT,
    started REAL, updated REAL, gone INTEGER, scheduled INTEGER, machines TEXT, model TEXT,
    prompts INTEGER, replies INTEGER, tool_calls INTEGER, messages INTEGER, {_TOKENS}, path TEXT,
    unit INTEGER, hidden INTEGER DEFAULT 0, fallback INTEGER, searched_title TEXT,
    own_project TEXT, own_title TEXT, own_parent TEXT, own_relation TEXT, own_started REAL, opening TEXT,
    parent_source TEXT, carried INTEGER, forked_at INTEGER, not_understood INTEGER,
    own_id TEXT, suffix TEXT, {_PROJECT}
);
CREATE INDEX conversations_by_id ON conversations (id, source);
CREATE INDEX conversations_by_own_id ON conversations (own_id);
CREATE INDEX counted_by_own_parent ON conversations (own_parent) WHERE suffix <> '';
CREATE INDEX handoffs_by_own_parent ON conversations (own_parent) WHERE carried > 0;
CREATE INDEX conversations_by_unit ON conversations (unit);
CREATE INDEX conversations_by_parent ON conversations (parent);
CREATE INDEX conversations_by_project ON conversations (project_id);
CREATE INDEX conversations_by_time ON conversations (updated);
CREATE TABLE metadata (conversation INTEGER PRIMARY KEY, json TEXT);
CREATE TABLE labels (unit INTEGER, source TEXT, id TEXT, title TEXT, project TEXT, started REAL);
CREATE INDEX labels_by_unit ON labels (unit);
CREATE INDEX labels_by_id ON labels (id, source);

-- Messages with one key are the same message, and all but the oldest conversation's are copies.
-- So are those that a handoff carried, while its parent is here.
-- Usage that belongs to no message follows the messages, with the role 'charge'.
CREATE TABLE messages (
    number INTEGER PRIMARY KEY, key INTEGER, digest INTEGER, role TEXT, time REAL, model TEXT, removed INTEGER,
    {_TOKENS}, id TEXT, images INTEGER, sequence INTEGER, copy INTEGER DEFAULT 0
);
CREATE INDEX messages_by_key ON messages (key);
CREATE INDEX prompts ON messages (number) WHERE role = 'prompt';
CREATE TABLE texts (number INTEGER PRIMARY KEY, text TEXT, reasoning TEXT);
CREATE TABLE calls (
    number INTEGER PRIMARY KEY, name TEXT, id TEXT, failed INTEGER, child TEXT, command TEXT, arguments TEXT,
    result TEXT
);
CREATE TABLE files (call INTEGER, name TEXT, path TEXT, action TEXT, diff TEXT);
CREATE INDEX files_by_call ON files (call);
CREATE INDEX files_by_name ON files (name);
CREATE TABLE commits (call INTEGER, hash TEXT, branch TEXT, subject TEXT);
CREATE INDEX commits_by_call ON commits (call);

-- Usage without copies, summed for each quarter hour. The calls in one row can all be priced alike, and
-- `context_size` is the most input that one of them had. It is 0 for a charge, which may be a sum of many calls.
CREATE TABLE spend (conversation INTEGER, time INTEGER, model TEXT, replies INTEGER, {_TOKENS}, context_size INTEGER);
CREATE INDEX spend_by_conversation ON spend (conversation);

CREATE TABLE memories (
    number INTEGER PRIMARY KEY, source TEXT, kind TEXT, root TEXT, path TEXT, project TEXT, machines TEXT,
    gone INTEGER, updated REAL, unit INTEGER, {_PROJECT}, text TEXT
);
CREATE INDEX memories_by_unit ON memories (unit);

-- Each path and each name that a project goes by, on any machine.
CREATE TABLE project_paths (id TEXT, project_key TEXT, folder TEXT);
CREATE INDEX project_paths_by_key ON project_paths (project_key);
CREATE INDEX project_paths_by_folder ON project_paths (folder);
CREATE TABLE repositories (name TEXT, remote TEXT, root_commit TEXT);

-- A secret sits in a message, in a conversation's title or metadata (no message), or in a memory.
CREATE TABLE secrets (conversation INTEGER, message INTEGER, memory INTEGER, kind TEXT, masked TEXT, fingerprint TEXT);
CREATE INDEX secrets_by_conversation ON secrets (conversation, message);
CREATE INDEX secrets_by_memory ON secrets (memory);

CREATE VIRTUAL TABLE text_words USING {_WORDS};
CREATE VIRTUAL TABLE call_words USING {_WORDS};
CREATE VIRTUAL TABLE title_words USING {_WORDS};
CREATE VIRTUAL TABLE memory_words USING {_WORDS};
-- Fewer and larger segments, merged less often, are quicker to write.
INSERT INTO text_words (text_words, rank) VALUES ('hashsize', 8000000), ('automerge', 12), ('crisismerge', 32);
INSERT INTO call_words (call_words, rank) VALUES ('hashsize', 8000000), ('automerge', 12), ('crisismerge', 32);
"""


def number_of(conversation: int, position: int = 0) -> int:
    return (conversation << CONVERSATION_SHIFT) + (position << CALL_BITS)


def span_of(conversation: int) -> tuple[int, int]:
    """The first and last number that a row of this conversation can have."""
    return number_of(conversation), number_of(conversation + 1) - 1


def position_of(number: int) -> int:
    return (number >> CALL_BITS) % MAX_MESSAGES
