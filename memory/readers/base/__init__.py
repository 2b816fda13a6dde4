"""What all readers share: a `Bundle` is the input, `values` converts its JSON, a `Transcript` builds the output.

A `Chat` is a transcript that knows the common message formats. The model's usual types are offered here too.
"""

from memory.model import Conversation, Message, ToolCall, Usage
from memory.readers.base.bundle import Bundle, File, Reader, Record, Rejected, Skip, UnknownRecord
from memory.readers.base.chats import Chat, beside, feed_document, in_order, tokens
from memory.readers.base.transcript import Transcript, with_images
from memory.readers.base.values import count, images_in, loads, maybe_json, moment, picked, text_of, without

__all__ = [
    "Bundle",
    "Chat",
    "Conversation",
    "File",
    "Message",
    "Reader",
    "Record",
    "Rejected",
    "Skip",
    "ToolCall",
    "Transcript",
    "UnknownRecord",
    "Usage",
    "beside",
    "count",
    "feed_document",
    "images_in",
    "in_order",
    "loads",
    "maybe_json",
    "moment",
    "picked",
    "text_of",
    "tokens",
    "with_images",
    "without",
]
