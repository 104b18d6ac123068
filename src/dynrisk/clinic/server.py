"""`dynrisk serve`: the routes, and what they refuse.

The server has no sessions. The browser sends the files or typed values with every request, and they are gone once it
is answered, so there is nothing for a second browser to see.
"""

import contextlib
import os
import socket
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import flask
import waitress
from werkzeug.exceptions import HTTPException

from dynrisk.clinic.form import LABELS, fields_for
from dynrisk.clinic.output import WRITERS, render
from dynrisk.clinic.pages import Request
from dynrisk.clinic.settings import Settings, provenance
from dynrisk.clinic.tables import Files, marker_columns
from dynrisk.clinic.wording import without_python
from dynrisk.errors import InputError, warn
from dynrisk.joint.prediction import Mixture

MOST_BYTES = 20_000_000
LOOPBACK = "127.0.0.1"

_FORM_BYTES = 500_000  # for the fields that come with the files
_TOO_LARGE = f"The files are larger than {MOST_BYTES // 10**6} MB together. The command dynrisk clinic takes them."
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _text(message: str, status: int) -> flask.Response:
    return flask.Response(message, status, mimetype="text/plain")


def _guard(app: flask.Flask, host: str) -> None:
    """Another site can reach a local port through the user's browser, but cannot forge Host or Origin."""
    app.config["TRUSTED_HOSTS"] = [LOOPBACK, "localhost"] if host in (LOOPBACK, "localhost") else [host.lower()]
    app.config["MAX_CONTENT_LENGTH"] = MOST_BYTES + _FORM_BYTES

    @app.before_request
    def same_origin() -> None:
        if flask.request.origin not in (None, flask.request.host_url.rstrip("/")):
            flask.abort(403, "Requests from other sites are refused.")

    @app.after_request
    def with_headers(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> flask.Response:
        return _text(_TOO_LARGE if error.code == 413 else str(error.description), error.code or 500)


def create_app(
    settings: Settings, first: Mapping[str, str | None], examples: Files | None = None, host: str = LOOPBACK
) -> flask.Flask:
    """The page for one model. `first` has the first values of today, decimal and date_order."""
    app, inputs = flask.Flask("dynrisk.clinic"), settings.model.inputs
    _guard(app, host)
    limits = ["min_survival", "max_wait"] if isinstance(settings.model, Mixture) and settings.policy is None else []
    numbers = {name: getattr(settings, name) for name in ["horizon", *limits]}
    fields = fields_for(inputs, numbers, first)

    def answer(make: Callable[[Request], str | bytes]) -> str | bytes | flask.Response:
        with tempfile.TemporaryDirectory(prefix="dynrisk-") as folder:
            try:
                return make(Request(settings, fields, examples, flask.request.form, flask.request.files, Path(folder)))
            except InputError as error:
                return _text(without_python(str(error).replace(f"{folder}{os.sep}", ""), LABELS), 422)

    @app.get("/")
    def page() -> str:
        columns = [field.name for field in (*fields.visit, *fields.patient)]
        if inputs.layout.analyte is not None:
            columns.append(
                f"or {inputs.layout.analyte} and {inputs.layout.value} for {', '.join(marker_columns(inputs))}"
            )
        return render(
            "app.html",
            provenance=provenance(settings.model, settings.name),
            fields=fields_for(inputs, numbers, first),  # anew, as the server may outlast the day
            columns=[inputs.layout.id, *columns],
            examples=examples,
            most_bytes=MOST_BYTES,
            too_large=_TOO_LARGE,
        )

    @app.get("/style.css")
    def style() -> flask.Response:
        return flask.Response(render("style.css"), mimetype="text/css")

    @app.get("/examples/<any(results, patients):name>.csv")
    def example(name: str) -> flask.Response:
        if examples is None:
            flask.abort(404)
        return flask.send_from_directory(examples.results.parent, f"{name}.csv")

    @app.post("/list")
    def clinic_list() -> str | bytes | flask.Response:
        return answer(Request.clinic_list)

    @app.post("/patient")
    def patient() -> str | bytes | flask.Response:
        return answer(Request.patient)

    @app.post(f"/sheet.<any({', '.join(suffix[1:] for suffix in WRITERS)}):kind>")
    def download(kind: str) -> flask.Response:
        response = flask.make_response(answer(lambda request: request.download(f".{kind}")))
        if response.status_code == 200:
            response.mimetype = "application/octet-stream"
            response.headers["Content-Disposition"] = f"attachment; filename=clinic.{kind}"
        return response

    return app


def listen(host: str, port: int) -> socket.socket:
    """A listening socket. Port 0 takes any free one."""
    try:
        address = socket.gethostbyname(host)
        if address == "0.0.0.0":
            raise InputError("--host is the name or address by which users reach this machine, so not 0.0.0.0.")
        listener = socket.create_server((address, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Choose another --port or --host.") from None
    if not address.startswith("127."):
        warn(f"Anyone who can reach {host} can use the page. It has no login, and patients' data travel unencrypted.")
    return listener


def run(app: flask.Flask, listener: socket.socket) -> None:
    """Answer requests until interrupted. A body past the limit is refused on its header."""
    most = app.config["MAX_CONTENT_LENGTH"]
    with contextlib.suppress(KeyboardInterrupt):
        waitress.create_server(app, sockets=[listener], max_request_body_size=most).run()
