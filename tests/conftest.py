import gc
import os
import signal
import sys

import pytest

from agents.models.servers import SERVERS as PROVIDERS
from tests.support.scripted import Bank

pytest_plugins = ["tests.support.wire", "tests.support.stores"]

# Marker: the variable that turns its tests on, and says where its server is.
SERVERS = {
    "llamacpp": "TEST_LLAMACPP_URL",
    "pgbouncer": "TEST_PGBOUNCER_URL",
    "postgres": "TEST_POSTGRES_URL",
    "temporal": "TEST_TEMPORAL_ADDRESS",
    "browser": "TEST_BROWSER",
    "embeddings": "TEST_EMBEDDINGS",
}


def pytest_configure():
    # A test of what happens with no OpenAI key must not spend one of the developer's others.
    for provider in PROVIDERS.values():
        os.environ.pop(provider.key_variable, None)
    # A shell's background jobs ignore Ctrl-C, and so would the processes that tests interrupt.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_xdist_auto_num_workers():
    return min((os.cpu_count() or 1) + 1, 8)  # Many tests wait for a server, and leave a core idle.


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would go through every library that any test imports.


def pytest_runtest_setup(item):
    for marker, variable in SERVERS.items():
        if item.get_closest_marker(marker) and not os.environ.get(variable):
            pytest.skip(f"needs {marker}: set {variable}, or run .ci/run")


@pytest.fixture(autouse=True)
def main_module():
    """A command that is run in this process lends its target's classes to `__main__`."""
    names = vars(sys.modules["__main__"])
    before = set(names)
    yield
    for name in names.keys() - before:
        del names[name]


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def bank():
    return Bank()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Tests log lone surrogates on purpose, and xdist's workers die on sending one."""
    report = yield
    report.sections = [
        (title, text.encode(errors="backslashreplace").decode()) for title, text in report.sections
    ]
    return report
