"""The page."""

from starlette.responses import HTMLResponse, Response


def page_response() -> Response:
    return HTMLResponse("<!doctype html><title>Memory</title>")
