"""What a test needs of an edge. Each `over_*.py` has an `opened(store)` that gives one."""

from dataclasses import dataclass, field


@dataclass
class Reply:
    text: str | None = None
    """The answer."""

    code: str | None = None
    """The error's code."""

    waiting: list[str] = field(default_factory=list)
    """The ids of the calls that wait for approval."""

    streamed: str = ""
    """The text that came ahead of the end."""

    shown: str = ""
    """Everything that the caller was sent."""


class Edge:
    keeps_conversations = True
    streams = True
    is_for_staff = False
    """If so, it may show an error's own text."""

    async def send(self, id, text, stream=False) -> Reply:
        raise NotImplementedError

    async def approve(self, id, call_id) -> Reply:
        """And carry on."""
        raise NotImplementedError

    async def cancel(self, id) -> None:
        raise NotImplementedError

    async def recover(self, id) -> None:
        """An edge with a host need not be asked."""
