"""The package works as users get it: `uv run pytest .ci/test_installs.py`.

Each test installs it, with today's releases of its dependencies, into a clean environment outside
the checkout. These tests need the package index, so the plain test command leaves them out.
"""

import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from tests.conftest import SERVERS
from tests.support import anthropic_server
from tests.support.stores import postgres_url  # noqa: F401
from tests.support.wire import Wire

ROOT = Path(__file__).parent.parent
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
SINGLE_EXTRAS = sorted(EXTRAS.keys() - {"all"})
NEEDS = {
    "browser": ["browser"],
    "postgres": ["postgres"],
    "retrieval": ["embeddings"],
    "temporal": ["postgres", "temporal"],
    "triage": ["embeddings"],
}


def run(*command, timeout=600, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class User:
    """A folder with a new environment, and no setting that leads to a real model."""

    def __init__(self, folder):
        self.folder, self.programs = folder, folder / "env" / "bin"
        kept = ("PATH", "HOME", "XDG_", "HF_", "SSL_", "TEST_", "PIP_")
        self.env = {key: value for key, value in os.environ.items() if key.startswith(kept)}
        run("uv", "venv", "--seed", "--python", sys.executable, folder / "env")

    def install(self, requirement):
        run("uv", "pip", "install", "--python", self.programs / "python", requirement)

    def run(self, program, *arguments, **options):
        return run(self.programs / program, *arguments, cwd=self.folder, env=self.env, **options)

    def use(self, extra):
        program = shutil.copy(Path(__file__).with_name("use_extra.py"), self.folder)
        with Wire() as openai, anthropic_server.AnthropicServer() as anthropic:
            self.env |= {
                "OPENAI_BASE_URL": openai.url,
                "OPENAI_API_KEY": "none",
                "ANTHROPIC_BASE_URL": anthropic.url,
                "ANTHROPIC_API_KEY": anthropic_server.KEY,
            }
            self.run("python", program, extra)


@pytest.fixture
def user(tmp_path):
    yield User(tmp_path)
    shutil.rmtree(tmp_path / "env")


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """Built from the source distribution, so that both are checked."""
    folder = tmp_path_factory.mktemp("dist")
    run("uv", "build", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_source_file(wheel):
    with zipfile.ZipFile(wheel) as archive:
        assert set(run("git", "ls-files", cwd=ROOT / "src").splitlines()) <= set(archive.namelist())


def test_the_wheel_runs_a_handoff(user, wheel):
    user.install(wheel)
    user.use("base")


def test_the_latest_commit_runs_a_handoff_from_a_git_url(user):
    user.install(f"handoff-agents @ git+{ROOT.as_uri()}")
    user.use("base")


def test_the_demo_runs_from_the_wheel_with_no_key(user, wheel):
    user.install(wheel)
    user.env["XDG_CONFIG_HOME"] = str(user.folder)
    assert "Technical: " in user.run("agents", "demo", "My headphones will not pair")


@pytest.mark.parametrize("extra", SINGLE_EXTRAS)
def test_an_extra_works_alone(extra, user, wheel, request):
    for need in NEEDS.get(extra, []):
        if not os.environ.get(SERVERS[need]):
            pytest.skip(f"needs {need}: set {SERVERS[need]}, or run .ci/run")
        if need == "postgres":
            user.env["DATABASE_URL"] = request.getfixturevalue("postgres_url")
    user.install(f"{wheel}[{extra}]")
    user.use(extra)


def test_a_mixed_install_is_explained_and_can_be_mended(user, wheel):
    def complaint(*command):
        done = subprocess.run(command, capture_output=True, text=True, env=user.env, timeout=600)
        assert done.returncode == 1
        return done.stderr

    python, agents = user.programs / "python", user.programs / "agents"
    user.install(wheel)
    run("uv", "pip", "install", "--python", python, "--no-deps", "openai-agents==0.28.0")
    assert "openai-agents is installed beside" in complaint(agents, "--version")
    run("uv", "pip", "install", "--python", python, "--no-deps", "--reinstall", wheel)
    assert "are mixed" in complaint(python, "-c", "import agents")
    run("uv", "pip", "uninstall", "--python", python, "openai-agents")
    assert "Files of handoff-agents are missing" in complaint(agents, "--version")

    user.run("pip", "uninstall", "--yes", "openai-agents", "handoff-agents")
    user.run("pip", "install", "--no-compile", wheel, ROOT / "packaging" / "openai-agents")
    assert "Would install" not in user.run("pip", "install", "--dry-run", "openai-agents>=0.11")
    user.use("base")


def test_all_names_every_extra():
    assert f"handoff-agents[{','.join(SINGLE_EXTRAS)}]" in EXTRAS["all"]


def test_pip_resolves_all_without_trying_release_after_release(user, wheel):
    said = user.run("pip", "install", "--dry-run", f"{wheel}[all]")
    assert "Would install" in said
    assert "taking longer than usual" not in said
