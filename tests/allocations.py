"""Stands in for malloc and free in compiled code, to see that each allocation is freed exactly once."""

import ctypes
import threading

_POISON = 0xDB
_libc = ctypes.CDLL(None)
_libc.malloc.restype, _libc.malloc.argtypes = ctypes.c_void_p, [ctypes.c_size_t]
_libc.free.restype, _libc.free.argtypes = None, [ctypes.c_void_p]
_LARGEST_POISONED = 1 << 20


class Allocations:
    """Freed memory is overwritten and kept until `finish`, so a later use of it shows in the output."""

    def __init__(self):
        self.live, self.faults, self._freed = {}, [], {}
        self.count = self.peak_bytes = self._bytes = 0
        self._lock = threading.Lock()
        pointer, size = ctypes.c_void_p, ctypes.c_size_t
        self._callbacks = {
            "malloc": ctypes.CFUNCTYPE(pointer, size)(self._malloc),
            "realloc": ctypes.CFUNCTYPE(pointer, pointer, size)(self._realloc),
            "free": ctypes.CFUNCTYPE(None, pointer)(self._free),
        }

    @property
    def symbols(self):
        return {name: ctypes.cast(callback, ctypes.c_void_p).value for name, callback in self._callbacks.items()}

    def finish(self):
        for address, size in self._freed.items():
            if ctypes.string_at(address, size).strip(bytes([_POISON])):
                self.faults.append("freed memory was written")
            _libc.free(address)
        assert not self.faults and not self.live, (self.faults, f"{len(self.live)} allocations were never freed")

    def _malloc(self, size):
        if address := _libc.malloc(size):
            ctypes.memset(address, _POISON, min(size, _LARGEST_POISONED))
            with self._lock:
                self.live[address] = size
                self.count += 1
                self._bytes += size
                self.peak_bytes = max(self.peak_bytes, self._bytes)
        return address

    def _realloc(self, old, size):
        if (address := self._malloc(size)) and old:
            ctypes.memmove(address, old, min(size, self.live.get(old, 0)))
            self._free(old)
        return address

    def _free(self, address):
        with self._lock:
            if address and address not in self.live:
                self.faults.append("memory was freed twice")
            elif address:
                size = self.live.pop(address)
                self._bytes -= size
                self._freed[address] = min(size, _LARGEST_POISONED)
                ctypes.memset(address, _POISON, self._freed[address])
