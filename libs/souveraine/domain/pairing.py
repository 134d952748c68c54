"""The codes with which a person shows that a chat is theirs."""

import hashlib
import hmac
import secrets
from collections.abc import Mapping

CODE_SECONDS = 15 * 60
GUESSES_PER_GROUP = 5
GROUPS = 1024
"""Wrong guesses are counted by groups of senders, which each code draws anew.

That bounds the guesses at a code without storing who guessed, and a stranger shuts out only their own group.
"""

_LETTERS = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"  # None looks like another.
_LENGTH = 12


def new_code() -> str:
    return "".join(secrets.choice(_LETTERS) for _ in range(_LENGTH))


def digest_of(code: str) -> str:
    return hashlib.sha256(code.strip().upper().encode(errors="replace")).hexdigest()


def try_code(digest: str, guesses: Mapping[str, int], sender: str, code: str) -> tuple[bool, dict[str, int]]:
    """Returns whether the sender may pair, and the counts of wrong guesses after this one."""
    drawn = hmac.digest(digest.encode(), sender.encode(errors="replace"), "sha256")
    group = str(int.from_bytes(drawn[:4]) % GROUPS)
    if guesses.get(group, 0) >= GUESSES_PER_GROUP:
        return False, dict(guesses)
    if hmac.compare_digest(digest, digest_of(code)):
        return True, {}
    return False, {**guesses, group: guesses.get(group, 0) + 1}
