"""Fields of a protobuf message whose schema is not published, by their numbers."""

_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def field_at(message: bytes, *numbers: int) -> int | bytes | None:
    """The first field with the first number, within that the one with the next, and so on. Raises ValueError."""
    value: int | bytes | None = message
    for number in numbers:
        value = _field(value, number) if isinstance(value, bytes) else None
    return value


def _field(message: bytes, number: int) -> int | bytes | None:
    at = 0
    while at < len(message):
        value: int | bytes
        tag, at = _varint(message, at)
        if tag & 7 == _VARINT:
            value, at = _varint(message, at)
        else:
            size, at = _varint(message, at) if tag & 7 == _LENGTH_DELIMITED else (_FIXED_SIZES.get(tag & 7, -1), at)
            if not 0 <= size <= len(message) - at:
                raise ValueError("not a protobuf message")
            value, at = message[at : at + size], at + size
        if tag >> 3 == number:
            return value
    return None


def _varint(message: bytes, at: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(message[at : at + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, at + place + 1
    raise ValueError("not a protobuf message")
