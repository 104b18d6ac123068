"""The demonstration's model and files, and a server for them."""

import datetime
import os
import re
import signal
import subprocess
import sys

import pytest

from dynrisk.clinic.demo import demonstration


@pytest.fixture(scope="session")
def demo():
    return demonstration(datetime.date(2025, 3, 14))


@pytest.fixture(scope="session")
def liver(demo):
    return demo.fit()


@pytest.fixture
def folder(tmp_path, monkeypatch, demo, liver):
    """The working folder, with liver.dynrisk, results.csv and patients.csv."""
    monkeypatch.chdir(tmp_path)
    liver.save("liver.dynrisk")
    demo.write(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """The address of `dynrisk serve`, which must stop quietly on Ctrl+C and leave no file behind."""
    temporary = tmp_path_factory.mktemp("server")
    # A shell starts its background jobs with Ctrl+C ignored.
    script = "import signal, sys, dynrisk.cli as c; signal.signal(2, signal.default_int_handler); sys.exit(c.main())"
    command = [sys.executable, "-c", script, "serve", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | {"TMPDIR": temporary}) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.send_signal(signal.SIGINT)
            try:
                server.wait(30)
            finally:
                server.kill()
    assert server.returncode == 0
    assert not list(temporary.iterdir())
