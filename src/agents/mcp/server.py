"""What an agent needs of an MCP server."""

from abc import ABC, abstractmethod
from typing import Any


class MCPServer(ABC):
    """A source of tools."""

    @abstractmethod
    async def list_tools(self, run_context: Any = None, agent: Any = None) -> list[Any]:
        """The tools on offer."""
