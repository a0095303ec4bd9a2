"""Who is calling, and so whose conversations they may reach."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from agents.exceptions import UserError
from agents.stores.summary import check_owner

if TYPE_CHECKING:
    from starlette.requests import Request

IS_STAFF = "agents.is_staff"
"""The key in a scope that says whether the caller may see what is for staff."""


@dataclass(frozen=True)
class Caller:
    """Someone whom the application has authenticated."""

    name: str
    """It owns their conversations, and goes on record. So it must be theirs alone, for good."""

    is_staff: bool = False
    """Staff reach every conversation of their tenant, or if they have none, of all tenants."""

    tenant: str | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name and isinstance(self.is_staff, bool)):
            raise UserError(f"A Caller has a name, and is_staff is True or False: {self!r:.200}.")
        # An empty tenant must not pass for none, which for staff means all of them.
        check_owner(self.name, self.tenant)

    @property
    def scope(self) -> dict[str, str | None]:
        """The keywords that keep a conversation or a listing to what they may reach."""
        return {"owner": None if self.is_staff else self.name, "tenant": self.tenant}


def authenticated(request: Request) -> Caller | None:
    """The user that Starlette's authentication middleware has found."""
    user = request.scope.get("user")
    if not getattr(user, "is_authenticated", False):
        return None
    try:
        name = request.user.identity  # Two people may have one display name.
    except (AttributeError, NotImplementedError):
        name = request.user.display_name
    return Caller(str(name), "staff" in getattr(request.scope.get("auth"), "scopes", ()))
