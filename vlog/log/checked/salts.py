"""A row's `salts` column.

For a whole entry it is the seed of all seven. Erasure destroys the seed: the column becomes one byte with
a bit for each removed part, then for each part its salt (16 bytes) or, if it is removed, its digest (32).
"""

from vlog.entry.disclosure import SEED_SIZE, Disclosure, derive_salts, disclose
from vlog.entry.fields import PARTS, Entry, without
from vlog.errors import EvidenceError
from vlog.store.snapshot import Row

_SALT_SIZE, _DIGEST_SIZE = 16, 32


def removed_parts(row: Row) -> list[str]:
    salts = row.salts
    if type(salts) is bytes and len(salts) == SEED_SIZE:
        return []
    if type(salts) is bytes and salts and 0 < salts[0] < (1 << len(PARTS)) - 1:
        removed = [part for bit, part in enumerate(PARTS) if salts[0] >> bit & 1]
        if len(salts) == 1 + _SALT_SIZE * len(PARTS) + (_DIGEST_SIZE - _SALT_SIZE) * len(removed):
            return removed
    raise EvidenceError(f"the salts of seq {row.entry.seq} are malformed")


def stored_entry(row: Row) -> Entry:
    """The row's entry, marked with the parts that were removed."""
    removed = removed_parts(row)
    if not removed:
        return row.entry
    entry = without(row.entry, removed)
    if entry != row.entry:
        raise EvidenceError(f"seq {entry.seq} has text in a part that was removed")
    return entry


def disclose_row(row: Row) -> Disclosure:
    """What a row says of itself, unchecked."""
    if type(row.entry.logged_at_ms) is not int:
        raise EvidenceError(f"seq {row.entry.seq} holds a value of the wrong type")
    entry = stored_entry(row)
    if not entry.removed:
        return disclose(entry, derive_salts(row.salts))
    slots = []
    end = 1
    for part in PARTS:
        start, end = end, end + (_DIGEST_SIZE if part in entry.removed else _SALT_SIZE)
        slots.append(row.salts[start:end].hex())
    lines = zip(PARTS, slots, disclose(entry, slots).lines, strict=True)
    return Disclosure(entry, [slot.encode() if part in entry.removed else line for part, slot, line in lines])


def pack_salts(disclosure: Disclosure) -> bytes:
    """The column for a disclosure that withholds some parts, but not all."""
    withheld = disclosure.withheld()
    mask = sum(1 << bit for bit, part in enumerate(PARTS) if part in withheld)
    salt = slice(2, 2 + 2 * _SALT_SIZE)  # A part line starts with `["` and its salt.
    lines = zip(PARTS, disclosure.lines, strict=True)
    slots = (line if part in withheld else line[salt] for part, line in lines)
    return bytes([mask]) + bytes.fromhex(b"".join(slots).decode())
