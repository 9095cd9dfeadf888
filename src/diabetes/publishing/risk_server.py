"""Serving the risk page on loopback. Patients' values are never stored or logged."""

import socket
from contextlib import suppress

import uvicorn
from pydantic import TypeAdapter, ValidationError
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from diabetes.commands.model_lookup import find_model
from diabetes.commands.ui import HOST, format_local_url
from diabetes.errors import StoreError, summarize_error
from diabetes.inference.model import RiskModel
from diabetes.publishing.risk_page import assess_patient, render_served_page
from diabetes.publishing.stored_report import load_model_summary
from diabetes.reporting.renderers.reporter import Reporter
from diabetes.settings.commands import App
from diabetes.tracking.store import Store

PRIVACY_HEADERS = {"Cache-Control": "no-store", "X-Frame-Options": "DENY"}
MAX_REQUEST_BYTES = 1_000_000
VALUES_ADAPTER = TypeAdapter(list[str])


def serve_risk_page(settings: App, reporter: Reporter) -> None:
    """Serve the page for `settings.run` on `settings.port`, until Ctrl-C."""
    stored_model = find_model(settings.run, settings.tracking)
    run = stored_model.run
    summary = load_model_summary(Store(settings.tracking, create=False), run) if run else None
    app = create_risk_app(stored_model.model, render_served_page(stored_model.model, summary))
    # No access log, and no traceback either: a library's error can quote the patient's values.
    config = uvicorn.Config(app, log_level="critical", access_log=False, ws="none")
    with _open_listener(settings.port) as listener, suppress(KeyboardInterrupt):
        source = f"{run.name} (run {run.id})" if run else settings.run
        address = format_local_url(settings.port)
        reporter.show(f"The risk page for {source} is at {address}", "Ctrl-C stops it.")
        uvicorn.Server(config).run([listener])


def _open_listener(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError:
        raise StoreError(
            f"port={port} is in use, or reserved. Try port={max(port + 1, 1024)}."
        ) from None


def create_risk_app(model: RiskModel, page: bytes) -> Starlette:
    """Return an ASGI app that serves `page` at `/`, and scores with `model` at `/risk`."""

    async def get_page(request: Request) -> Response:
        return HTMLResponse(page, headers=PRIVACY_HEADERS)

    async def post_risk(request: Request) -> Response:
        values: list[str] = []
        expected_count = len(model.schema.columns)
        with suppress(ValidationError):
            values = VALUES_ADAPTER.validate_json(await request.body())
        if len(values) != expected_count:
            return PlainTextResponse(
                f"The model takes {expected_count} texts. Reload the page.", 400
            )
        try:
            return JSONResponse(assess_patient(model, values), headers=PRIVACY_HEADERS)
        except (
            ValueError
        ) as error:  # such as missing values, for a model trained with preprocess=none
            message = f"The model cannot score these values: {summarize_error(error)}."
            return PlainTextResponse(message, 422, PRIVACY_HEADERS)

    # Any other Host header would be a DNS rebinding attack from a web site.
    host_check = Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])
    routes = [Route("/", get_page), Route("/risk", post_risk, methods=["POST"])]
    return Starlette(routes=routes, middleware=[host_check], max_body_size=MAX_REQUEST_BYTES)
