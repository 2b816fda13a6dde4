"""What all readers share: a `Bundle` is the input, `values` converts its JSON, a `Transcript` builds the output."""

from memory.readers.base.bundle import Bundle, File, Reader, Record, Rejected, Skip, UnknownRecord
from memory.readers.base.transcript import Transcript
from memory.readers.base.values import count, loads, maybe_json, moment, picked, text_of, without

__all__ = [
    "Bundle",
    "File",
    "Reader",
    "Record",
    "Rejected",
    "Skip",
    "Transcript",
    "UnknownRecord",
    "count",
    "loads",
    "maybe_json",
    "moment",
    "picked",
    "text_of",
    "without",
]
