"""Encrypting with age."""

from collections.abc import Sequence

from backup.errors import HansardError
from backup.remotes.keys import age


class Cipher:
    def __init__(self, key: str) -> None:
        self.key, self._age = key, age()
        try:
            self._identity = self._age.x25519.Identity.from_str(key)
        except self._age.IdentityError:
            hint = "Compare it with the recovery sheet. A key has 74 characters, and no B, I, O or 1 after `KEY-1`."
            raise HansardError("the key is mistyped or cut short", hint) from None

    def close(self, data: bytes) -> bytes:
        return bytes(self._age.encrypt(data, [self._identity.to_public()]))

    def open(self, data: bytes) -> bytes:
        try:
            return bytes(self._age.decrypt(data, [self._identity]))
        except (self._age.DecryptError, OSError):
            raise ValueError("it does not decrypt") from None

    def opens_any(self, samples: Sequence[bytes]) -> bool:
        for sample in samples:
            try:
                self.open(sample)
            except ValueError:
                continue
            return True
        return False
