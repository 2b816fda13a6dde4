"""One bounded GET that follows no redirect, since its headers are for one origin only."""

import time
import urllib.error
import urllib.request
from collections.abc import Mapping
from http.client import HTTPException
from typing import NamedTuple

from backup.errors import reason_of

TIMEOUT = 30
MAX_BODY = 32 << 20


class HttpResponse(NamedTuple):
    status: int
    body: bytes = b""


class NoResponse(Exception):
    """The message says why, and quotes nothing that the other side sent."""


class _StayHere(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object) -> None:
        return None


def get(url: str, headers: Mapping[str, str]) -> HttpResponse:
    deadline = time.monotonic() + TIMEOUT
    request = urllib.request.Request(url, headers=dict(headers))
    try:
        with urllib.request.build_opener(_StayHere).open(request, timeout=TIMEOUT) as response:
            body = bytearray()
            while block := response.read1(1 << 16):
                body += block
                if len(body) > MAX_BODY:
                    raise NoResponse(f"an answer was larger than {MAX_BODY >> 20} MiB")
                if time.monotonic() > deadline:
                    raise NoResponse(f"an answer took more than {TIMEOUT} seconds")
            return HttpResponse(response.status, bytes(body))
    except urllib.error.HTTPError as refusal:
        with refusal:
            return HttpResponse(refusal.code)
    except OSError as error:
        cause = getattr(error, "reason", error)
        raise NoResponse(reason_of(cause if isinstance(cause, Exception) else error)) from None
    except (HTTPException, ValueError):
        raise NoResponse("the answer was not valid HTTP") from None
