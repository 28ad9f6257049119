"""The query engine.

Setting an input marks what depends on it as dirty, so an edit costs nothing where it cannot reach. A dirty
result is checked when next asked for: it is recomputed only if something that it read has really changed,
and a recomputed result that equals the old one stops there. A result is forgotten with its last reader.
One that is only asked for from outside lasts until the next change, unless it is kept.
"""

from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_NEVER = -1
_MOST_SUSPECTS = 8
"""With more, all of a result's reads are looked at."""


class Cancelled(BaseException):
    """Newer work is waiting. Not an Exception, so that no handler of internal errors swallows it."""


class QueryCycle(Exception):
    """A query needs its own result. This is never cached, and a query that catches it is run again after any change."""


class Query(Generic[K, V]):
    """A pure function of a key and of other queries. Use it as a decorator."""

    def __init__(self, compute: Callable[["Database", K], V]) -> None:
        self.compute = compute
        self.name = compute.__name__
        self.__doc__ = compute.__doc__

    def __call__(self, database: "Database", key: K) -> V:
        value: V = database.fetch(self, key)
        return value


class Input(Query[K, V]):
    """A value that is set from outside. The decorated function gives the value of a key that is not set."""


class _Failure:
    """An exception is a result like any other: cached, and recomputed when its causes change."""

    def __init__(self, error: Exception) -> None:
        self.error, self.traceback = error, error.__traceback__


class _Memo:
    __slots__ = (
        "changed_at",
        "dirty",
        "is_kept",
        "key",
        "query",
        "readers",
        "reads",
        "running",
        "suspects",
        "value",
        "verified_at",
    )

    def __init__(self, query: Query[Any, Any], key: Hashable) -> None:
        self.query, self.key = query, key
        self.value: Any = None
        self.reads: tuple[_Memo, ...] = ()
        self.readers: set[_Memo] = set()
        self.suspects: list[_Memo] | None = None
        """While it is dirty, the reads through which that has reached it."""
        self.dirty = True
        self.running = self.is_kept = False
        self.changed_at = self.verified_at = _NEVER


class Database:
    """All inputs and cached results. One thread at a time may use it."""

    def __init__(self) -> None:
        self.should_cancel: Callable[[], bool] = lambda: False
        self.on_execute: Callable[[str, Any], None] | None = None
        self._memos: dict[tuple[Query[Any, Any], Hashable], _Memo] = {}
        self._revision = 0
        self._loose: dict[_Memo, None] = {}
        self._volatile: dict[_Memo, None] = {}
        self._dropped: list[_Memo] = []
        """They wait until the outermost query ends, since another reader may yet take them over."""
        self._reader: _Memo | None = None
        self._reads: dict[_Memo, None] = {}

    def __len__(self) -> int:
        return len(self._memos)

    def poll(self) -> None:
        """Long computations call this now and then."""
        if self.should_cancel():
            raise Cancelled

    def fetch(self, query: Query[Any, Any], key: Hashable) -> Any:
        memo = self._memos.get((query, key)) or self._create(query, key)
        if self._reader is not None:
            self._reads[memo] = None
            memo.readers.add(self._reader)
        elif not memo.is_kept:
            self._loose[memo] = None
        if memo.dirty:
            try:
                self._refresh(memo)
            except QueryCycle:
                self._leave_ring(memo)
                raise
            finally:
                if self._reader is None:
                    self._collect(self._dropped)
        if type(memo.value) is _Failure:
            raise memo.value.error.with_traceback(memo.value.traceback)  # Each raise would add to it.
        return memo.value

    def _leave_ring(self, memo: _Memo) -> None:
        if reader := self._reader:
            del self._reads[memo]
            memo.readers.discard(reader)
            self._loose[memo] = self._volatile[reader] = None

    def set(self, query: Input[K, V], key: K, value: V) -> None:
        memo = self._memos.get((query, key)) or self._create(query, key)
        memo.is_kept = True
        if memo.dirty or memo.value != value:
            self._revision += 1
            memo.value, memo.dirty = value, False
            memo.changed_at = memo.verified_at = self._revision
            self._mark_readers_dirty(memo)
            while self._volatile:
                reader = self._volatile.popitem()[0]
                reader.dirty, reader.verified_at = True, _NEVER
                self._mark_readers_dirty(reader)
            loose, self._loose = self._loose, {}
            self._collect(list(loose))

    def unset(self, query: Input[K, V], key: K) -> None:
        self.set(query, key, query.compute(self, key))
        self.forget(query, key)

    def is_read(self, query: Query[K, V], key: K) -> bool:
        return (memo := self._memos.get((query, key))) is not None and bool(memo.readers)

    def is_current(self, query: Query[K, V], key: K) -> bool:
        """Is its result at hand? That may decide how a query goes about its work, but never its result."""
        return (memo := self._memos.get((query, key))) is not None and not memo.dirty

    def keep(self, query: Query[K, V], key: K) -> None:
        """Remember a result, with all that it reads, even while nothing reads it."""
        (self._memos.get((query, key)) or self._create(query, key)).is_kept = True

    def forget(self, query: Query[K, V], key: K) -> None:
        """The opposite of `keep`."""
        if memo := self._memos.get((query, key)):
            memo.is_kept = False
            self._collect([memo])

    def _create(self, query: Query[Any, Any], key: Hashable) -> _Memo:
        memo = self._memos[query, key] = _Memo(query, key)
        return memo

    def _mark_readers_dirty(self, changed: _Memo) -> None:
        pending = [changed]
        while pending:
            for reader in (read := pending.pop()).readers:
                if not reader.dirty:
                    reader.dirty, reader.suspects = True, [read]
                    pending.append(reader)
                elif reader.suspects:
                    reader.suspects = [*reader.suspects, read] if len(reader.suspects) < _MOST_SUSPECTS else None

    def _refresh(self, memo: _Memo) -> None:
        if memo.running:
            raise QueryCycle(f"{memo.query.name} depends on itself")
        memo.running = True
        try:
            if not self._is_still_valid(memo):
                self._execute(memo)
        finally:
            memo.running = False
        memo.dirty, memo.verified_at, memo.suspects = False, self._revision, None

    def _is_still_valid(self, memo: _Memo) -> bool:
        if memo.verified_at == _NEVER:
            return False
        # In the order of reading: a later read may only make sense while the earlier ones hold.
        for read in sorted(memo.suspects, key=memo.reads.index) if memo.suspects else memo.reads:
            if read.dirty:
                try:
                    self._refresh(read)
                except QueryCycle:
                    return False
            if read.changed_at > memo.verified_at:
                return False
        return True

    def _execute(self, memo: _Memo) -> None:
        self.poll()
        if self.on_execute:
            self.on_execute(memo.query.name, memo.key)
        outer = self._reader, self._reads
        reads: dict[_Memo, None] = {}
        self._reader, self._reads = memo, reads
        try:
            value = memo.query.compute(self, memo.key)
        except (Cancelled, QueryCycle):
            memo.verified_at = _NEVER
            # Keep the finished work for the next attempt. Only a root, which nothing reads, may keep unfinished
            # work too: that still has its old reads, which could lead back here, and a ring is never collected.
            memo.reads = (*memo.reads, *reads)
            reads = {read: None for read in memo.reads if memo.is_kept or not read.dirty}
            raise
        except Exception as error:
            value = _Failure(error)
        finally:
            self._reader, self._reads = outer
            self._replace_reads(memo, reads)
        if memo.changed_at == _NEVER or memo.value != value:
            memo.value, memo.changed_at = value, self._revision

    def _replace_reads(self, memo: _Memo, reads: dict[_Memo, None]) -> None:
        dropped = [read for read in memo.reads if read not in reads]
        for read in dropped:
            read.readers.discard(memo)
        memo.reads = tuple(reads)
        self._dropped += dropped

    def _collect(self, pending: list[_Memo]) -> None:
        while pending:
            memo = pending.pop()
            if memo.readers or memo.is_kept or memo.running or self._memos.get((memo.query, memo.key)) is not memo:
                continue
            del self._memos[memo.query, memo.key]
            for read in memo.reads:
                read.readers.discard(memo)
            pending += memo.reads
