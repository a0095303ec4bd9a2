"""Our name on PyPI is not ours, so nothing may send a user there for it."""

import json
import re
from pathlib import Path

import pytest

from agents._core.install import install_command, requirement, upgrade_advice
from agents._core.util import needs_extra

ROOT = Path(__file__).parent.parent
BY_NAME = re.compile(
    r"(?<![\w/])handoff[-_]agents(\[[^\]]*\](?! ?@)|\s*[<>=~!]=)"
    r"|\b(install|add|upgrade|update|uvx|--from|--with)(\s+-\S+)*[\s`'\"]+handoff[-_]agents"
    r"(?![\w\[]| ?@)|pypi\.org/\w+/handoff",
    re.IGNORECASE,
)


def test_no_page_or_source_asks_for_the_package_by_name():
    files = [*ROOT.glob("*.md")]
    for folder in ("docs", "examples", "src"):
        files += [
            f for kind in ("md", "py", "template") for f in ROOT.glob(f"{folder}/**/*.{kind}")
        ]
    assert ROOT / "src/agents/cli/template/pyproject.toml.template" in files
    texts = {file.relative_to(ROOT).as_posix(): file.read_text("utf-8") for file in files}
    assert [f"{name}: {m[0]}" for name, text in texts.items() for m in BY_NAME.finditer(text)] == []


@pytest.mark.parametrize(
    ("text", "is_by_name"),
    [
        ("pip install -U handoff-agents", True),
        ("uv add\n'handoff_agents'", True),
        ("It needs `handoff-agents[mcp]`.", True),
        ("Upgrade handoff-agents.", True),
        ('dependencies = ["handoff-agents>=1"]', True),
        ("pip install 'handoff-agents[mcp] @ git+https://x.invalid/y'", False),
        ("pip install './handoff-agents[mcp]'", False),
    ],
)
def test_the_scan_can_fail(text, is_by_name):
    assert bool(BY_NAME.search(text)) is is_by_name


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Puts an installer's record ahead of the real one."""

    def installed(**origin):
        (info := tmp_path / "handoff_agents-1.dist-info").mkdir()
        (info / "METADATA").write_text("Name: handoff-agents\nVersion: 1\n")
        if origin:
            (info / "direct_url.json").write_text(json.dumps(origin))
        monkeypatch.syspath_prepend(tmp_path)

    return installed


@pytest.mark.parametrize(("editable", "flag"), [(False, ""), (True, "-e ")])
def test_from_a_folder(installed, tmp_path, editable, flag):
    (clone := tmp_path / "my clone").mkdir()
    installed(url=clone.as_uri(), dir_info={"editable": editable})
    with pytest.raises(ModuleNotFoundError) as raised, needs_extra("mcp"):
        __import__("absent")
    assert str(raised.value) == f"This feature needs absent: pip install {flag}'{clone}[mcp]'"
    assert requirement() == f"handoff-agents @ {clone.as_uri()}"
    assert upgrade_advice().endswith(str(clone))


def test_from_git(installed):
    vcs = {"vcs": "git", "commit_id": "abc"}
    installed(url="https://x.invalid/y", vcs_info=vcs, subdirectory="z")
    pinned = "git+https://x.invalid/y@abc#subdirectory=z"
    assert install_command("mcp") == f"pip install 'handoff-agents[mcp] @ {pinned}'"
    assert upgrade_advice().endswith(pinned.replace("@abc", ""))


def test_from_an_archive(installed):
    installed(url="https://x.invalid/y.whl", archive_info={})
    assert requirement() == "handoff-agents @ https://x.invalid/y.whl"


@pytest.mark.parametrize("origin", [{}, {"url": "file:///gone/y.whl", "archive_info": {}}])
def test_from_nowhere_that_is_known(installed, origin):
    installed(**origin)
    assert install_command("mcp") == "pip install 'PATH/TO/THE/CLONE[mcp]'"
    assert requirement() == "handoff-agents @ file:///PATH/TO/THE/CLONE"
    assert "PATH/TO/THE/CLONE" in upgrade_advice()
