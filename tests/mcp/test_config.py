import json
import sys
from pathlib import Path

import pytest

from agents import UserError
from agents.mcp import MCPServerSse, MCPServerStdio, MCPServerStreamableHttp, load_mcp_servers
from tests.mcp.helpers import HERE, PATIENT, shown

URL = "https://example.com/mcp"


def one(entry, **options):
    [server] = load_mcp_servers({"mcpServers": {"s": entry}}, **options)
    return server


@pytest.mark.slow
async def test_a_file_starts_a_real_server(tmp_path, ledger, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "a ${b} $c; d")
    shop = {
        "command": sys.executable,
        "args": ["shop.py", "stdio", str(ledger)],
        "cwd": str(HERE),
        "env": {"KEY": "${SHOP_KEY}"},
        "includeTools": ["variable", "add"],
        "disabledTools": ["add"],
    }
    path = tmp_path / "mcp.json"
    path.write_text(json.dumps({"mcpServers": {"shop": shop, "off": {"disabled": True}}}))
    [server] = load_mcp_servers(path, **PATIENT)
    async with server:
        assert [tool.name for tool in await server.list_tools()] == ["variable"]
        assert await shown(server, "variable", {"name": "KEY"}) == "a ${b} $c; d"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_save_them(encoding, tmp_path):
    text = '\r\n{"servers": {\r\n\r\n\t"café": {"command": "x"}}}\r\n'
    (tmp_path / "mcp.json").write_bytes(text.encode(encoding))
    assert [server.name for server in load_mcp_servers(tmp_path / "mcp.json")] == ["café"]


EDITORS = """{
  // Shared with the team.
  "inputs": [{"id": "key", "password": true}, {"id": "region", "default": "eu"},],
  "servers": {
    "notes": { /* "disabled": true, */
      "command": "${workspaceFolder}${/}run",
      "args": ["${workspaceFolderBasename}", "${userHome}", "https://a.example/*,]",],
      "env": {"KEY": "${input:key}", "REGION": "${input:region}"},
      "envFile": "${workspaceFolder}/.env",
      "tools": ["*"],
    },
  },
}"""


@pytest.mark.parametrize("place", [".vscode/mcp.json", ".cursor/mcp.json", ".mcp.json"])
def test_an_editors_file(place, tmp_path):
    (path := tmp_path / place).parent.mkdir(exist_ok=True)
    path.write_text(EDITORS)
    (tmp_path / ".env").write_text("KEY=overridden\r\nMORE=1\r\n", encoding="utf-8-sig")
    [server] = load_mcp_servers(path, inputs={"key": "k"})
    assert server.tool_filter is None
    assert server.params == {
        "command": str(tmp_path / "run"),
        "args": [tmp_path.name, str(Path.home()), "https://a.example/*,]"],
        "env": {"KEY": "k", "REGION": "eu", "MORE": "1"},
        "cwd": str(tmp_path),
    }


def test_servers_inside_an_editors_settings():
    def holding(key, name):
        return {key: {name: {"command": "${workspaceFolder}"}}}

    projects = {Path.cwd().as_posix(): holding("mcpServers", "c"), "/x": holding("mcpServers", "d")}
    data = holding("mcpServers", "a") | {"mcp": holding("servers", "b"), "projects": projects}
    found = {server.name: server.params["command"] for server in load_mcp_servers(data)}
    assert found == dict.fromkeys("abc", str(Path.cwd()))


@pytest.mark.parametrize(
    ("entry", "kind"),
    [
        ({"command": "x", "type": "stdio", "env": None}, MCPServerStdio),
        ({"url": URL}, MCPServerStreamableHttp),
        ({"serverUrl": URL, "type": "streamable-http"}, MCPServerStreamableHttp),
        ({"httpUrl": URL, "transport": "streamableHttp"}, MCPServerStreamableHttp),
        ({"url": URL, "type": "SSE"}, MCPServerSse),
        ({"url": "https://example.com/sse?key=1"}, MCPServerSse),
        ({"url": "https://example.com/sse", "type": "http"}, MCPServerStreamableHttp),
    ],
)
def test_transports(entry, kind):
    assert type(one(entry)) is kind


def test_values_and_options(monkeypatch, caplog):
    monkeypatch.setenv("SET", "yes")
    monkeypatch.delenv("UNSET", raising=False)
    env = {"A": "${env:SET}/${UNSET:-no}/$SET", "B": 8080, "C": True}
    entry = {"command": "x", "env": env, "arg": ["y"], "autoApprove": ["z"]}
    server = one(entry, require_approval="always")
    assert server.params["env"] == {"A": "yes/no/$SET", "B": "8080", "C": "true"}
    assert server.require_approval is True
    assert "'arg' is ignored. Did you mean 'args'?" in caplog.text


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ("npx x", "should be an object"),
        ({}, 'either a "command" or a "url"'),
        ({"command": "x", "url": URL}, 'either a "command" or a "url"'),
        ({"url": URL, "type": "ws"}, "type cannot be 'ws'"),
        ({"command": "x", "type": "sse"}, "type cannot be 'sse'"),
        ({"command": "x", "args": "-y"}, "args"),
        ({"command": "x", "disabled": "false"}, "with no quotes"),
        ({"command": "${NOT_SET_ANYWHERE}"}, "NOT_SET_ANYWHERE is not set"),
        ({"command": ""}, "give the program"),
        ({"command": "${input:key}"}, "Pass inputs="),
        ({"command": "x", "envFile": "absent.env"}, "absent.env, cannot be read"),
        ({"command": "x", "disable": True}, "Did you mean 'disabled'"),
        ({"command": "x", "disabled_tools": ["a"]}, "Did you mean 'disabledTools'"),
        ({"command": "x", "requireApproval": "always"}, "may be meant to restrict"),
        ({"command": "x", "sandboxEnabled": True}, "may be meant to restrict"),
        ({"command": "x", "includeTools": []}, "tool_filter= would replace"),
    ],
)
def test_a_bad_entry_is_named(entry, problem):
    with pytest.raises(UserError, match=f"server 's': .*{problem}"):
        one(entry, tool_filter=lambda *_: True)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (None, "No such file"),
        ("", "line 1"),
        ('{\n"mcpServers": {"a" {}}}', "line 2"),
        ('{\n// note\n"mcpServers": {"a": {"command": "C:\\Apps"}}}', "escape.*a, command"),
        ("[]", "should have the form"),
        ('{"mcpServers": {"a": {}, "a": {}}}', "'a' is given twice"),
    ],
)
def test_a_bad_file_is_named(text, problem, tmp_path):
    if text is not None:
        (tmp_path / "mcp.json").write_text(text)
    with pytest.raises(UserError, match=f"mcp.json.*{problem}"):
        load_mcp_servers(tmp_path / "mcp.json")
