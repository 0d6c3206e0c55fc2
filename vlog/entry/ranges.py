"""Sets of seqs, kept as inclusive ranges."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence


class Ranges:
    def __init__(self, ranges: Iterable[Sequence[int]] = ()) -> None:
        self._firsts: list[int] = []
        self._lasts: list[int] = []
        for first, last in ranges:
            self.add(first, last)

    def add(self, first: int, last: int) -> None:
        start, end = bisect_left(self._lasts, first - 1), bisect_right(self._firsts, last + 1)
        if start < end:
            first, last = min(first, self._firsts[start]), max(last, self._lasts[end - 1])
        self._firsts[start:end] = [first]
        self._lasts[start:end] = [last]

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return zip(self._firsts, self._lasts, strict=True)

    def __contains__(self, seq: int) -> bool:
        return self._last_around(seq) is not None

    def _last_around(self, seq: int) -> int | None:
        place = bisect_left(self._lasts, seq)
        return self._lasts[place] if place < len(self._lasts) and self._firsts[place] <= seq else None

    def overlaps(self, first: int, last: int) -> bool:
        return bisect_left(self._lasts, first) < bisect_right(self._firsts, last)

    def count(self) -> int:
        return sum(self._lasts) - sum(self._firsts) + len(self._firsts)

    def first_outside(self, other: "Ranges") -> int | None:
        """The lowest seq here that `other` lacks."""
        for first, last in self:
            covered = other._last_around(first)
            if covered is None or covered < last:
                return first if covered is None else covered + 1
        return None
