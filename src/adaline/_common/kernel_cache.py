"""Compiled kernels on disk.

Numba's own cache watches only the file that defines a kernel, though helpers and constants from other files are
compiled into it, and it trusts whatever it reads. Here an entry carries a checksum of itself and of all those sources,
so a stale entry and a damaged one both cost just a recompile. Numba has no public hook for this;
tests/common/test_kernel_cache.py fails if the private one moves.
"""

import ast
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from adaline._common.outputs import atomic_path

_CHECKSUM_BYTES = sha256().digest_size


class KernelCache(FunctionCache):
    """Numba chooses the folder and serialises the code; `_Entries` keeps the files."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        self._cache_file = _Entries(Path(self.cache_path), name, _version(function.__module__))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first set up its compiler and import SciPy, for 0.3 s. Machine code needs only the runtime."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk, or a folder that is no longer writable
            super().save_overload(signature, compiled)


class _Entries:
    """A file for each signature of one kernel. There is no index, so processes cannot race for it."""

    def __init__(self, folder: Path, name: str, version: bytes) -> None:
        self._folder, self._name, self._version = folder, name, version

    def _path(self, key: Any) -> Path:
        digest = sha256(repr((key, sys.implementation.cache_tag)).encode()).hexdigest()
        return self._folder / f"{self._name}.{digest[:16]}.nbc"

    def _checksum(self, payload: bytes) -> bytes:
        return sha256(self._version + payload).digest()

    def load(self, key: Any) -> Any:
        try:
            entry = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, payload = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
        if checksum != self._checksum(payload):
            return None
        saved_key, compiled = pickle.loads(payload)
        return compiled if saved_key == key else None

    def save(self, key: Any, compiled: Any) -> None:
        payload = dumps((key, compiled))
        with atomic_path(self._path(key)) as scratch:
            scratch.write_bytes(self._checksum(payload) + payload)

    def flush(self) -> None:
        for path in self._folder.glob(f"{self._name}.*.nbc"):
            path.unlink(missing_ok=True)


@cache
def _version(module: str) -> bytes:
    """A digest of all that can change a module's machine code: the compiler, and the sources that it can reach."""
    digests, waiting = {}, [module]
    while waiting:
        if (name := waiting.pop()) not in digests:
            digests[name], imported = _read(name)
            waiting += [other for other in imported if other in sys.modules and other != __name__]
    return sha256(repr((sorted(digests.items()), numba.__version__, numba.config.BOUNDSCHECK)).encode()).digest()


@cache
def _read(module: str) -> tuple[bytes, list[str]]:
    """A digest of a module's source, and the names from this package that it imports at its top level."""
    source = Path(getattr(sys.modules.get(module), "__file__", None) or "").read_bytes()
    names = []
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):  # ruff keeps imports absolute
            names += [node.module or "", *(f"{node.module}.{alias.name}" for alias in node.names)]
    return sha256(source).digest(), [name for name in names if name.startswith("adaline.")]
