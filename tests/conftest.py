import os

import pytest

# Marker: the variable that says where its server is.
SERVERS = {
    "llamacpp": "TEST_LLAMACPP_URL",
    "postgres": "TEST_POSTGRES_URL",
    "temporal": "TEST_TEMPORAL_ADDRESS",
}


def pytest_runtest_setup(item):
    for marker, variable in SERVERS.items():
        if item.get_closest_marker(marker) and not os.environ.get(variable):
            pytest.skip(f"needs a {marker} server: set {variable}, or run .ci/run")


@pytest.fixture
def anyio_backend():
    return "asyncio"
