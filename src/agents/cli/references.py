"""Finds what `file.py:name` and `module:name` refer to."""

from __future__ import annotations

import importlib
import importlib.util
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from agents._core.names import did_you_mean
from agents.cli.failures import sentence
from agents.exceptions import UserError

FORMS = "file.py:name or module:name"


def split(reference: str) -> tuple[str, str]:
    """The file or module, and the name in it if there is one. A drive's colon is not a split."""
    match = re.fullmatch(r"(.*):([^:/\\]*)", reference, re.DOTALL)
    return (match[1], match[2]) if match else (reference, "")


def find(reference: str, home: ModuleType | None) -> Any:
    """A bare name is looked for in `home`."""
    where, name = split(reference)
    if name:
        return attribute(module(where), name)
    if home is None or not reference.isidentifier():
        raise UserError(f"{reference!r} is not of the form {FORMS}.")
    return attribute(home, reference)


def attribute(home: ModuleType, path: str) -> Any:
    found: Any = home
    for name in path.split("."):
        if not hasattr(found, name):
            public = [known for known in dir(found) if not known.startswith("_")]
            raise UserError(f"{home.__name__} has no {path!r}.{did_you_mean(name, public)}")
        found = getattr(found, name)
    return found


def module(where: str) -> ModuleType:
    try:
        return _from_file(Path(where).expanduser()) if where.endswith(".py") else _by_name(where)
    except SystemExit as error:
        raise UserError(
            f'{where} exited as it was imported. Put its script under if __name__ == "__main__".'
        ) from error
    except (UserError, BrokenPipeError):
        raise
    except Exception as error:
        raise UserError(f"{where} cannot be imported. {sentence(error)}") from error


def lend_classes_to_main(home: ModuleType) -> None:
    """A file that was run as a script has stored its contexts' classes as those of `__main__`."""
    for name, value in vars(home).items():
        if isinstance(value, type) and value.__module__ == home.__name__:
            vars(sys.modules["__main__"]).setdefault(name, value)


def missing_file(path: Path) -> UserError:
    beside = [str(other) for other in path.parent.glob("*") if other.is_file()]
    return UserError(f"There is no file {path}.{did_you_mean(str(path), beside)}")


def _by_name(name: str) -> ModuleType:
    if not all(part.isidentifier() for part in name.split(".")):
        raise UserError(f"{name!r} is not a .py file, a module, or a .yaml, .yml or .json file.")
    _put_on_path(Path.cwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise UserError(
            f"There is no module {error.name!r}, here or installed. A file is named as file.py."
        ) from None


def _from_file(given: Path) -> ModuleType:
    """Under the name that `import` gives it, which is what stored contexts know its classes by."""
    if not given.is_file():
        raise missing_file(given)
    path = given.resolve()
    root, parts = path.parent, [] if path.stem == "__init__" else [path.stem]
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, parts = root.parent, [root.name, *parts]
    _put_on_path(Path.cwd())
    _put_on_path(root)
    if parts and "." not in path.stem and _is_found_in(root, parts[0]):
        return importlib.import_module(".".join(parts))
    return script(path)  # Its name is taken, as that of agents.py is, or cannot be imported.


def script(path: Path) -> ModuleType:
    """The file as a module with a name of our choosing. It can import its neighbours."""
    _put_on_path(path.parent)
    name = re.sub(r"\W", "_", path.stem) + "_file"
    loaded = sys.modules.get(name)
    if loaded is None or loaded.__file__ != str(path):
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        loaded = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(loaded)
    return loaded


def _is_found_in(root: Path, top: str) -> bool:
    spec = sys.modules[top].__spec__ if top in sys.modules else importlib.util.find_spec(top)
    origin = spec and spec.origin and Path(spec.origin).resolve()
    return origin in (root / f"{top}.py", root / top / "__init__.py")


def _put_on_path(folder: Path) -> None:
    """First, as `python file.py` and `python -m` have it."""
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    importlib.invalidate_caches()
