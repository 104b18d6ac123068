"""Files keep their permissions, and nothing needs a home folder."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from dynrisk.io.storage import atomic
from dynrisk.kernels import jit


def mode(path):
    return path.stat().st_mode & 0o777


@pytest.mark.parametrize("before", [0o600, 0o640, 0o664, 0o400])
def test_a_replaced_file_is_never_more_readable_than_it_was(tmp_path, before):
    (path := tmp_path / "risks.csv").write_text("old")
    path.chmod(before)
    os.utime(path, (0, 0))
    with atomic(path) as temporary:
        temporary.write_text("new")
        assert not mode(temporary) & 0o077
    assert (path.read_text(), mode(path), list(tmp_path.iterdir())) == ("new", before, [path])
    assert path.stat().st_mtime > 0


def test_a_new_file_is_like_any_other(tmp_path):
    (tmp_path / "plain").touch()
    with atomic(tmp_path / "new") as temporary:
        temporary.write_text("new")
    assert mode(tmp_path / "new") == mode(tmp_path / "plain")


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize("allowed", [True, False])
def test_the_group_is_kept_or_else_no_group_may_read(tmp_path, monkeypatch, allowed):
    def refuse(*_):
        raise PermissionError

    (path := tmp_path / "model").touch(0o640)
    os.chown(path, 1234, 4321)
    if not allowed:
        monkeypatch.setattr(os, "chown", refuse)
    with atomic(path) as temporary:
        temporary.write_text("new")
    assert (path.stat().st_gid, mode(path)) == ((4321, 0o640) if allowed else (os.getgid(), 0o600))


def test_a_link_is_written_through(tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / "link").symlink_to(real)
    with atomic(link) as temporary:
        temporary.write_text("new")
    assert link.is_symlink() and (real.read_text(), mode(real)) == ("new", 0o600)


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with atomic(pipe) as temporary:
        assert temporary == pipe
    assert pipe.is_fifo()


def test_a_temporary_cache_that_others_can_write_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    root = jit._temporary_root()
    assert jit._temporary_root() == root and mode(root) == 0o700
    root.chmod(0o777)
    assert jit._temporary_root() != root


def test_with_no_home_a_model_opens_and_kernels_compile_once(tmp_path):
    (home := tmp_path / "home").touch()  # no folder can be made inside a file, even by root
    (tmp_path / "script.py").write_text(
        f"""
import dynrisk as dr
from dynrisk.kernels.jit import kernel

def double(x):
    return 2 * x

def triple(x):
    return 3 * x

double.__module__ = triple.__module__ = "dynrisk.kernels"
posterior = dr.load({str(Path(__file__).parent / "saved" / "format_2" / "posterior.dynrisk")!r})
print(kernel(double)(1), kernel(triple)(1), len(posterior.summary()) > 0)
"""
    )
    env = {k: v for k, v in os.environ.items() if k not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    env |= {"HOME": str(home), "TMPDIR": str(tmp_path)}
    for notices in 1, 0:
        done = subprocess.run([sys.executable, tmp_path / "script.py"], env=env, capture_output=True, text=True)
        assert (done.stdout, done.stderr.count("compiling")) == ("2 3 True\n", notices), done.stderr
