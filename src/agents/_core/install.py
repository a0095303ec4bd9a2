"""Says how to install more of this package, from where this copy came.

Its name on PyPI is not ours, so nothing may send a user there for it.
"""

from __future__ import annotations

import json
import shlex
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import urlsplit

NAME = "handoff-agents"
UNKNOWN = "PATH/TO/THE/CLONE"

Origin: TypeAlias = dict[str, Any]


def requirement(extra: str = "") -> str:
    """This very copy, as a project's dependency."""
    url = _url(_origin(), pinned=True) or f"file:///{UNKNOWN}"
    return f"{NAME}{extra and f'[{extra}]'} @ {url}"


def install_command(extra: str) -> str:
    origin = _origin()
    if origin and not _path(origin):
        return f"pip install {shlex.quote(requirement(extra))}"
    editable = "-e " if origin.get("dir_info", {}).get("editable") else ""
    return f"pip install {editable}{shlex.quote(f'{_path(origin) or UNKNOWN}[{extra}]')}"


def upgrade_advice() -> str:
    """A sentence for an error about something that a later release stored."""
    origin = _origin()
    if not origin:
        return f"Upgrade your clone, then: pip install {UNKNOWN}"
    place = _path(origin) or _url(origin, pinned=False)
    return f"Upgrade from where this copy came: {place}"


def _origin() -> Origin:
    """What the installer recorded (PEP 610), unless that is a file or folder that has gone."""
    from importlib.metadata import PackageNotFoundError, distribution  # Slow to load.

    try:
        origin: Origin = json.loads(distribution(NAME).read_text("direct_url.json") or "{}")
    except PackageNotFoundError:
        return {}
    path = _path(origin)
    return {} if path and not path.exists() else origin


def _path(origin: Origin) -> Path | None:
    from urllib.request import url2pathname  # Slow to load.

    url = urlsplit(origin.get("url", ""))
    if url.scheme != "file" or "vcs_info" in origin:
        return None
    return Path(url2pathname(url.path))


def _url(origin: Origin, *, pinned: bool) -> str:
    url: str = origin.get("url", "")
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}" + (f"@{vcs['commit_id']}" if pinned else "")
    return url + (f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else "")
