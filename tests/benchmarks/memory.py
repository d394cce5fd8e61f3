"""Watch this process's memory."""

import ctypes
import gc
import platform
import threading

import psutil


class Peak:
    """Samples the resident memory every 5 ms. `highest` is its peak in bytes, and `growth` that less the start."""

    def __enter__(self):
        # Memory that was freed, and that the allocator still holds, would hide what the call takes.
        gc.collect()
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)
        self._process, self._done = psutil.Process(), threading.Event()
        self._start = self.highest = self._process.memory_info().rss
        self._thread = threading.Thread(target=self._watch)
        self._thread.start()
        return self

    def _watch(self):
        while not self._done.wait(0.005):
            self.highest = max(self.highest, self._process.memory_info().rss)

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()
        self.growth = self.highest - self._start
