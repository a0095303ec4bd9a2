import sys
from textwrap import dedent

import pytest


@pytest.fixture(autouse=True)
def own_imports(monkeypatch, tmp_path):
    """Loading a team adds to the import path, and tests reuse module names."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    before = set(sys.modules)
    yield
    for name in set(sys.modules) - before:
        module = vars(sys.modules[name])
        if name.startswith("desk") or str(tmp_path) in str(module.get("__file__")):
            del sys.modules[name]


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else dedent(text).encode())
        return path

    return write
