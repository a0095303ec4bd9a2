"""The pytest plugin.

pytest loads it at every start, so it stands outside `agents` and imports that only when asked to.
Otherwise the SDK would be loaded before a project's conftest.py and before coverage has begun.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from agents.models.interface import Model
    from agents.testing.replay.varying import Patterns

_PASSED = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("handoff-agents")
    group.addoption(
        "--forbid-real-models",
        action="store_true",
        help="fail each test that calls a real model, unless it is marked real_models",
    )
    group.addoption(
        "--record-models",
        action="store_true",
        help="make the `recorded` fixture call real models, and keep what passing tests record",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "real_models: may call real models, whatever the options")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    records = item.config.getoption("record_models") and "recorded" in getattr(
        item, "fixturenames", ()
    )
    is_excused = records or item.get_closest_marker("real_models")
    if is_excused or not item.config.getoption("forbid_real_models"):
        return (yield)
    from agents.testing import forbid_real_models

    with forbid_real_models():
        return (yield)


pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.when == "call":
        item.stash[_PASSED] = report.passed
    return report


@pytest.fixture
def recorded(request: pytest.FixtureRequest) -> Iterator[Callable[..., Model]]:
    """`recorded(model)` replays this test's recording, or with --record-models makes it."""
    from agents.testing import RecordingModel, ReplayModel
    from agents.testing.replay.varying import compiled

    path = _recording_of(request.node)
    with ExitStack() as recorders:

        def wrap(
            model: str | Model,
            *,
            varying: Patterns = (),
            varying_tools: str | Iterable[str] = (),
            redact: Patterns = (),
        ) -> Model:
            secrets = compiled(redact, "redact")
            recorder = RecordingModel(model, path, redact=secrets)
            if request.config.getoption("record_models"):
                return recorders.enter_context(recorder)
            if not path.exists():
                pytest.fail(f"There is no {path}. Make it with --record-models.", pytrace=False)
            varies = [*compiled(varying, "varying"), *secrets]
            return ReplayModel(
                path, varying=varies, varying_tools=varying_tools, model=recorder.name
            )

        yield wrap
        if not request.node.stash.get(_PASSED, False):
            # pytest raises no error in a fixture, so the recorders must be told.
            recorders.__exit__(AssertionError, AssertionError("The test did not pass."), None)


def _recording_of(item: pytest.Item) -> Path:
    test = item.nodeid.partition("::")[2]
    name = re.sub(r"[^a-z0-9_]+", "-", test.lower())[:80].strip("-")
    if name != test:  # Tests that differ only in case or punctuation must not share a file.
        name += "-" + hashlib.sha256(test.encode(errors="replace")).hexdigest()[:8]
    return item.path.parent / "recordings" / item.path.stem / f"{name}.jsonl"
