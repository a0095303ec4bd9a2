"""An agent that runs elsewhere."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Self
from urllib.parse import urlsplit

from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH

from agents.a2a.approval_tool import APPROVAL_TOOL
from agents.a2a.peer import Peer
from agents.a2a.question_tool import QUESTION_TOOL
from agents.a2a.remote_model import RemoteModel
from agents.agent import Agent, TurnTaker
from agents.exceptions import UserError
from agents.run_context import TContext
from agents.serving.rules import Rules

_TOOLS = (APPROVAL_TOOL, QUESTION_TOOL)


@dataclass(eq=False, repr=False)
class RemoteAgent(Agent[TContext]):
    """An agent behind an A2A server. Hand off to it, run it, or use `as_tool()`.

    Instructions, tools and the model are for its server to set. Guardrails and hooks work as usual,
    `RunConfig.model` does not apply, and a summary needs a `model=` of its own.

    Later turns continue one remote conversation, whose ids are kept with the agent's replies. If a
    filter hides all of those, or the URL changes, a new one starts. So it does at each use as a
    tool. Data parts arrive as JSON text, and files that are not text as a name, type and link.

    - `always=True` on `remote_approval` covers one tool of one agent on one server.
    - An edit that the server refuses pauses the run again, with `edit_refused` in the arguments.
    - A new message leaves a remote call waiting, and the run pauses at a new `remote_approval`. A
      decision that had not reached the server must be made again.
    - Another maker's `input-required` is answered by the user's next message after a handoff, and
      pauses the run with a question in a tool or a pattern.
    - A timeout leaves a task that waits for a late result working, and `resume` waits again.
    - What staff write is missed if they step in uninvited and hand back between two messages.
    - A broken stream is followed up by polling. A rejected task is an answer, which says so.
    """

    _: KW_ONLY
    url: str
    """What comes before `/.well-known/agent-card.json`. Nothing is sent to any other host."""

    token: str | None = None
    """Sent as a bearer token."""

    headers: Mapping[str, str] = field(default_factory=dict)
    timeout: float | None = 600
    """Seconds to wait for one answer, after which its task is cancelled."""

    turns_taken_by: ClassVar[TurnTaker] = "remote"

    def __post_init__(self) -> None:
        super().__post_init__()
        theirs = {
            "instructions": self.instructions,
            "tools": [tool for tool in self.tools if not any(tool is t for t in _TOOLS)],
            "mcp_servers": self.mcp_servers,
            "handoffs": self.handoffs,
            "output_type": self.output_type,
            "model": self.model and not isinstance(self.model, RemoteModel),
        }
        for name in (name for name, value in theirs.items() if value):
            raise UserError(f"RemoteAgent {self.name}: {name} is for its own server to set.")
        self.url = _checked(self.url)
        self.tools, self.model = [*_TOOLS], RemoteModel(self)

    @classmethod
    async def discover(cls, url: str, **fields: Any) -> Self:
        """A `RemoteAgent` with the name, description and examples on the server's card."""
        unnamed = cls(**{"name": "", **fields}, url=url)
        card = await unnamed._peer().card()
        found = {
            "name": card.name,
            "handoff_description": card.description,
            "handoff_examples": [example for skill in card.skills for example in skill.examples],
            "handoff_tags": list(dict.fromkeys(tag for skill in card.skills for tag in skill.tags)),
        }
        return unnamed.clone(**found | fields)

    def _peer(self) -> Peer:
        token = Rules(token=self.token).token
        headers = {**self.headers, **({"Authorization": f"Bearer {token}"} if token else {})}
        return Peer(_checked(self.url), headers, self.timeout)


def _checked(url: str) -> str:
    try:
        split = urlsplit(url)
        is_usable = split.scheme in ("http", "https") and split.hostname and split.port != 0
    except (ValueError, AttributeError):
        is_usable = False
    # The URL is stored and traced with the agent's replies, so it must hold no secret.
    if not is_usable or "@" in split.netloc or split.query or split.fragment:
        raise UserError(
            'A RemoteAgent\'s url is like "https://agent.example/a2a", with no query or password. '
            "Give credentials as token= or headers=."
        )
    return split.geturl().removesuffix(AGENT_CARD_WELL_KNOWN_PATH).rstrip("/")
