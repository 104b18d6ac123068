"""The served page's routes and guards, without a browser."""

import http.client
import io
import socket
import tempfile
from urllib.parse import urlsplit

import pandas as pd
import pytest

from dynrisk.cli import _parser, main
from dynrisk.clinic import pages, server
from dynrisk.clinic.settings import Settings

SETTINGS = {"today": "2025-03-14", "horizon": "1", "min_survival": "0.9", "max_wait": "1"}
TYPED = SETTINGS | {"_source": "typed", "patient:included": "2024-01-01", "patient:age": "50", "patient:sex": "f"}
TYPED |= {"visit:date": ["2024-01-01", "2025-01-01", ""], "visit:bilirubin": ["1,5", "4", ""]}


@pytest.fixture
def client(liver):
    first = dict.fromkeys(["today", "decimal", "date_order"])
    return server.create_app(Settings(liver, "liver.dynrisk", 1.0, 0.9, 1.0), first).test_client()


def uploads(folder):
    names = {"_results": "results.csv", "_subjects": "patients.csv"}
    return SETTINGS | {key: (io.BytesIO((folder / name).read_bytes()), f"../{name}") for key, name in names.items()}


@pytest.mark.parametrize("suffix", ["csv", "html"])
def test_a_download_is_the_commands_file(folder, client, suffix):
    flags = [text for name, value in SETTINGS.items() for text in (f"--{name.replace('_', '-')}", value)]
    files = ["liver.dynrisk", "results.csv", "--subjects", "patients.csv"]
    assert main(["clinic", *files, *flags, "--output", f"sheet.{suffix}"]) == 0
    assert client.post(f"/sheet.{suffix}", data=uploads(folder)).data == (folder / f"sheet.{suffix}").read_bytes()


def test_nothing_is_kept_after_an_answer(folder, client, monkeypatch):
    (temporary := folder / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    answers = [client.post("/list", data=uploads(folder) | change) for change in ({}, {"today": "x"})]
    assert [answer.status_code for answer in answers] == [200, 422]
    assert not list(temporary.iterdir())
    assert all(
        answer.headers["Cache-Control"] == "no-store" and "Set-Cookie" not in answer.headers for answer in answers
    )
    assert client.post("/list", data=SETTINGS).text.strip() == "<p>Choose the files, or type one patient.</p>"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"min_survival": "90"}, "Least chance of no event is a probability"),
        ({"horizon": ""}, "Fill in Horizon"),
        ({"max_wait": "long"}, "Longest wait must be a number"),
        ({"patient:age": ""}, "Fill in: age."),
        ({"visit:bilirubin": ["1", "haemolysed", ""]}, "'haemolysed'"),
        ({"visit:bilirubin": ["1", "1,234", ""]}, "as 1.234 or as 1234"),
        ({"visit:bilirubin": ["1"]}, "incomplete"),
        ({"further:bilirubin": "5", "further:date": "soon"}, "'soon'"),
        ({"_source": "files", "_chosen": "1", "_results": (io.BytesIO(b"x"), "a.xlsx")}, "results.xlsx is damaged"),
    ],
)
def test_a_fault_is_told_in_the_pages_words(client, change, cause):
    answer = client.post("/patient", data=TYPED | change)
    assert (answer.status_code, answer.mimetype) == (422, "text/plain")
    assert cause in answer.text
    assert tempfile.gettempdir() not in answer.text


@pytest.mark.parametrize(("typed", "values"), [(["1,5", "1.234", ""], [1.5, 1.234]), (["", "", ""], [None, None])])
def test_typed_numbers_mean_what_they_say(client, liver, typed, values):
    dates = [date if value else "" for date, value in zip(TYPED["visit:date"], typed)]
    answer = client.post(
        "/patient", data=TYPED | {"visit:date": dates, "visit:bilirubin": typed, "patient:age": "50.125"}
    )
    rows = {"id": 1, "included": "2024-01-01", "age": 50.125, "sex": "f", "date": [date or None for date in dates[:2]]}
    risk = liver.predict(pd.DataFrame(rows | {"bilirubin": values}), TYPED["today"], 1).risk[0]
    assert f"<strong>{risk:.1%}" in answer.text


def test_too_long_a_list_is_refused(folder, client, monkeypatch):
    monkeypatch.setattr(pages, "MOST_PATIENTS", 39)
    assert "has 40 patients" in client.post("/list", data=uploads(folder)).text


def status(address, method, path, **headers):
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=60)
    try:
        connection.request(method, path, headers={name.replace("_", "-"): value for name, value in headers.items()})
        return connection.getresponse().status
    finally:
        connection.close()


def test_the_running_server_refuses_other_sites_and_large_uploads(served, capsys):
    port = urlsplit(served).port
    assert status(served, "GET", "/") == status(served, "GET", "/", Host=f"localhost:{port}") == 200
    for path in "/", "/static/app.js", "/examples/results.csv":
        for host in "other.invalid", f"localhost.invalid:{port}", f"127.0.0.1.invalid:{port}":
            assert status(served, "GET", path, Host=host) == 400
    assert status(served, "POST", "/patient", Origin=served.rstrip("/")) == 200
    for origin in "http://other.invalid", "null", "http://127.0.0.1", f"{served.rstrip('/')}.invalid":
        assert status(served, "POST", "/patient", Origin=origin) == 403
    # No body follows, so this answer comes on the header alone.
    assert status(served, "POST", "/list", Content_Length=str(2 * server.MOST_BYTES)) == 413
    assert main(["serve", "--port", str(port)]) == 1
    assert "Choose another --port" in capsys.readouterr().err


def test_it_listens_on_loopback_by_default():
    with server.listen(_parser().parse_args(["serve"]).host, 0) as listener:
        assert (listener.family, listener.getsockname()[0]) == (socket.AF_INET, "127.0.0.1")
