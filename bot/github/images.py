"""Pictures that people attach to an issue. Only GitHub is ever asked: an address in an issue could lead anywhere."""

import re
from collections.abc import Callable

import httpx

from jobs.engines.protocol import Image

LARGEST = 5_000_000
_KINDS = ("image/png", "image/jpeg", "image/gif", "image/webp")
_ATTACHMENT = re.compile(r"/(?:user-attachments/assets|storage/user|[\w.-]+/[\w.-]+/assets)/[\w/-]+")
_STORAGE = re.compile(r"[\w-]+\.githubusercontent\.com|github-production-user-asset-6210df\.s3\.amazonaws\.com")


def download(address: str, github_url: str, token: Callable[[], str]) -> Image | None:
    """None for anything that cannot be had, which the run then reports as unseen."""
    try:
        url, home = httpx.URL(address), httpx.URL(github_url)
        for _ in range(4):
            at_home = (url.scheme, url.netloc) == (home.scheme, home.netloc)
            if not (_ATTACHMENT.fullmatch(url.path) if at_home else _is_storage(url, home)):
                return None
            headers = {"Authorization": f"Bearer {token()}"} if at_home else {}
            with httpx.stream("GET", url, headers=headers, timeout=15) as response:
                if not response.has_redirect_location:
                    return _read(response)
                url = url.join(response.headers["location"])
    except (httpx.HTTPError, httpx.InvalidURL):
        pass
    return None


def _is_storage(url: httpx.URL, home: httpx.URL) -> bool:
    known = _STORAGE.fullmatch(url.host) if home.host == "github.com" else url.host == f"media.{home.host}"
    return bool(known) and url.scheme == "https" and url.port is None


def _read(response: httpx.Response) -> Image | None:
    kind, content = response.headers.get("content-type", "").partition(";")[0], bytearray()
    if not response.is_success or kind not in _KINDS:
        return None
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > LARGEST:
            return None
    return Image(kind, bytes(content))
