"""The compiler's options, and a cache that is safe on a cluster."""

import hashlib
import os
import stat
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from llvmlite import binding
from numba.core import event
from platformdirs import user_cache_dir

# numba's type stubs leave out the settings and options used here.
_config: Any = numba.config
_njit: Any = numba.njit


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def _temporary_root() -> Path:
    """A lasting folder among the temporary files. Its contents are run, so it must be this user's alone."""
    if not hasattr(os, "getuid"):  # Windows gives each user their own temporary files
        return Path(tempfile.gettempdir()) / "dynrisk"
    root = Path(tempfile.gettempdir()) / f"dynrisk-{os.getuid()}"
    with suppress(FileExistsError):
        root.mkdir(mode=0o700)
    found = root.lstat()
    if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o022:
        return root
    return Path(tempfile.mkdtemp(prefix="dynrisk-"))


def _cache_folder() -> Path:
    """One folder for each version of the kernels and each kind of processor.

    numba notices a change only in the file of the function that it loads, not in the files of its helpers.
    """
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    target = f"{numba.__version__} {binding.get_host_cpu_name()} {binding.get_host_cpu_features().flatten()}"
    digest = hashlib.sha256(b"".join([*sources, target.encode()])).hexdigest()[:16]
    usual = Path(_config.CACHE_DIR or user_cache_dir("dynrisk")) / digest
    # A user with no home at all gets a path that starts with ~.
    if (_config.CACHE_DIR or usual.is_absolute()) and _is_writable(usual):
        return usual
    return _temporary_root() / digest


class _Notice(event.Listener):
    """Says once what the wait is. numba reports a compilation only when its cache has nothing to load."""

    given = False

    def on_start(self, compilation: Any) -> None:
        if not self.given and str(compilation.data["dispatcher"].py_func.__module__).startswith("dynrisk."):
            self.given = True
            print(f"dynrisk: compiling for this machine, which may take a minute. Kept in {_CACHE}", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        """Nothing to add."""


_CACHE = _cache_folder()
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
event.register("numba:compile", _Notice())


def kernel(function: Callable[..., Any]) -> Any:
    """Compile, on first use, a function that Python calls. It releases the GIL and starts no threads."""
    users_folder, _config.CACHE_DIR = _config.CACHE_DIR, str(_CACHE)
    try:
        dispatcher = _njit(function, cache=True, nogil=True, **_OPTIONS)
    finally:
        _config.CACHE_DIR = users_folder
    compile_or_load = dispatcher.compile

    def one_process_at_a_time(signature: Any) -> Any:
        # numba's cache has no lock. With one, the first job compiles and the others load its work.
        with FileLock(_CACHE / f"{function.__name__}.lock"):
            return compile_or_load(signature)

    dispatcher.compile = one_process_at_a_time
    return dispatcher


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call and that allocates nothing, so it counts no references."""
    return _njit(function, _nrt=False, no_cpython_wrapper=True, **_OPTIONS)


def allocator(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call and that returns new arrays."""
    return _njit(function, no_cpython_wrapper=True, **_OPTIONS)
