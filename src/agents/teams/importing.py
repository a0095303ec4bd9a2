"""Imports the modules that a team names, those beside its file included."""

from __future__ import annotations

import importlib
import pkgutil
import sys
import traceback
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from agents._core.names import did_you_mean
from agents.exceptions import UserError
from agents.teams.problems import suggestion


class Importer:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._modules: dict[str, ModuleType] = {}
        self._failures: dict[str, UserError] = {}

    def attribute(self, reference: str) -> Any:
        """What `pkg.module:name`, or `pkg.module:object.name`, refers to."""
        where, _, path = reference.partition(":")
        if not _is_dotted(path):
            raise UserError(f"{reference!r:.100} is not of the form pkg.module:name.")
        found: Any = self.module(where)
        for name in path.split("."):
            if not hasattr(found, name):
                public = [known for known in dir(found) if not known.startswith("_")]
                raise UserError(f"{where} has no {name!r}.{suggestion(name, public)}")
            found, where = getattr(found, name), f"{where}.{name}"
        return found

    def module(self, name: str) -> ModuleType:
        if not _is_dotted(name) or name.endswith(".py"):
            raise UserError(
                f"{name!r:.100} is not a module's name. For desk/tools.py, write desk.tools."
            )
        if name in self._failures:  # Python would run the module again, up to the same failure.
            raise self._failures[name]
        if name not in self._modules:
            importlib.invalidate_caches()
            self._put_on_path(name.partition(".")[0])
            try:
                self._modules[name] = importlib.import_module(name)
            except (Exception, SystemExit) as error:
                self._failures[name] = UserError(self._why_not(name, error))
                raise self._failures[name] from error
        return self._modules[name]

    def _put_on_path(self, top: str) -> None:
        """For good, as a tool may import its neighbours later, and last, so as to hide nothing."""
        if self._folder is None:
            return
        spec = getattr(sys.modules[top], "__spec__", None) if top in sys.modules else find_spec(top)
        is_known = top in sys.modules or spec is not None
        # The file may also sit inside the package that it names.
        packages = (path for path in (self._folder, *self._folder.parents) if path.name == top)
        for root in [self._folder, *(package.parent for package in packages if not is_known)]:
            if beside := PathFinder.find_spec(top, [str(root)]):
                in_use = spec and spec.origin and Path(spec.origin).resolve()
                if is_known and beside.origin and in_use != Path(beside.origin).resolve():
                    raise UserError(
                        f"{beside.origin} cannot be imported, because {top!r} already means "
                        f"{in_use or 'another module'}. Give it a name of its own."
                    )
                if str(root) not in sys.path:
                    sys.path.append(str(root))
                return

    def _why_not(self, name: str, error: BaseException) -> str:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if not missing or not f"{name}.".startswith(f"{missing}."):
            return (
                f"Importing {name} failed with {type(error).__name__}: {error}{_where(name, error)}"
            )
        package, dot, last = missing.rpartition(".")
        beside = [str(self._folder)] if self._folder else []
        paths = getattr(sys.modules.get(package), "__path__", []) if package else beside
        near = did_you_mean(last, [module.name for module in pkgutil.iter_modules(paths)])
        remedy = "" if dot else " Install it, or put it beside the team file."
        return f"There is no module {missing!r}.{near or remedy}"


def _where(name: str, error: BaseException) -> str:
    """The innermost line of the user's own package. A SyntaxError's text has its own."""
    top = name.partition(".")[0]
    places = [
        f" ({frame.f_code.co_filename}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] == top
    ]
    return places[-1] if places else ""


def _is_dotted(name: str) -> bool:
    return len(name) <= 200 and all(part.isidentifier() for part in name.split("."))
