"""The Model Context Protocol: use the tools of MCP servers, and serve an agent as one."""

from agents._core.util import needs_extra

with needs_extra("mcp"):
    from agents.mcp.base import MCPServer, MCPToolMetaContext, MCPToolMetaResolver
    from agents.mcp.config import load_mcp_servers
    from agents.mcp.connection import MCPConnectionError
    from agents.mcp.manager import MCPServerManager
    from agents.mcp.policies import (
        LocalMCPApprovalCallable,
        ToolFilter,
        ToolFilterCallable,
        ToolFilterContext,
        ToolFilterStatic,
        create_static_tool_filter,
    )
    from agents.mcp.server import (
        MCPServerSse,
        MCPServerSseParams,
        MCPServerStdio,
        MCPServerStdioParams,
        MCPServerStreamableHttp,
        MCPServerStreamableHttpParams,
    )
    from agents.mcp.service import MCPService
    from agents.mcp.util import MCPUtil

__all__ = [
    "LocalMCPApprovalCallable",
    "MCPConnectionError",
    "MCPServer",
    "MCPServerManager",
    "MCPServerSse",
    "MCPServerSseParams",
    "MCPServerStdio",
    "MCPServerStdioParams",
    "MCPServerStreamableHttp",
    "MCPServerStreamableHttpParams",
    "MCPService",
    "MCPToolMetaContext",
    "MCPToolMetaResolver",
    "MCPUtil",
    "ToolFilter",
    "ToolFilterCallable",
    "ToolFilterContext",
    "ToolFilterStatic",
    "create_static_tool_filter",
    "load_mcp_servers",
]
