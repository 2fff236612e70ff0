"""One HTTP POST. Importing httpx is slow, so this module is imported at the first call to an endpoint."""

import re
import ssl
import time
import urllib.request
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import httpx

from sidecar import __version__
from sidecar.llm.calls import CallFailed, Refused
from sidecar.memory.redaction import redact

_MAX_BODY_BYTES = 8 << 20  # far more than any reply; stops a server that never ends its answer
_LOOPBACK = re.compile(r"localhost|127\.[\d.]+|::1")


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


def post_json(url: str, key: str, body: bytes, timeout: float) -> Response:
    # Some gateways refuse the default User-Agent of Python's HTTP libraries.
    headers = {"Content-Type": "application/json", "User-Agent": f"dsh-memory-sidecar/{__version__}"}
    if key:
        headers["Authorization"] = f"Bearer {key}"
    deadline, received = time.monotonic() + timeout, bytearray()
    try:
        proxy = _proxy_for(httpx.URL(url))
        with (
            httpx.Client(verify=tls_context(), proxy=proxy, trust_env=False, timeout=timeout) as client,
            client.stream("POST", url, content=body, headers=headers) as response,
        ):
            for chunk in response.iter_bytes():
                received += chunk
                if time.monotonic() > deadline:  # httpx times each read, and keep-alive bytes restart that
                    raise httpx.ReadTimeout("")
                if len(received) > _MAX_BODY_BYTES:
                    break
            return Response(response.status_code, response.headers, bytes(received))
    except httpx.ReadTimeout:
        raise CallFailed(f"{redact(url)} did not answer within {timeout:g} s.") from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
        raise Refused(redact(f"Cannot reach {url}: {str(error).rstrip('.')}.")) from None


@cache
def tls_context() -> ssl.SSLContext:
    """Trusts certifi's roots, as Python on macOS may have none, and the system's, which hold a company's own."""
    context = httpx.create_ssl_context()
    context.load_default_certs()
    return context


def _proxy_for(url: httpx.URL) -> str | None:
    """httpx's own lookup fails on variables that do not apply to the URL, such as `ALL_PROXY=socks://...`."""
    if _LOOPBACK.fullmatch(url.host) or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    proxy = urllib.request.getproxies().get(url.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
