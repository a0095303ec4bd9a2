"""The Model Context Protocol: use the tools of MCP servers."""

from agents.mcp.server import MCPServer

__all__ = ["MCPServer"]
