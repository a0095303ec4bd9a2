"""Finds the names that the manual shows. A release pins them: `python -m tests.support.public_api`.

They are written as `agents.Agent`, `agents.Agent.clone`, `agents.Agent(tools=)`, `agents run`,
`agents run --json` and `GET /health`.
"""

import ast
import json
import re
from itertools import product
from pathlib import Path

import griffe

from tests.support.doc_runner import blocks_of, tokens_of

ROOT = Path(__file__).parents[2]
PINNED = ROOT / "tests" / "fixtures" / "public-api.json"
FOR_CONTRIBUTORS = ("architecture.md", "contributing.md")
VARIADIC = (griffe.ParameterKind.var_positional, griffe.ParameterKind.var_keyword)


class Source:
    """What a package offers, read without importing it."""

    def __init__(self, folder, package="agents"):
        self.package = griffe.load(package, search_paths=[folder], allow_inspection=False)

    def find(self, path):
        """What a dotted path leads to, or None."""
        first, *rest = path.split(".")
        thing = self.package if first == self.package.name else None
        for name in rest:
            member = None if thing is None else members_of(thing).get(name)
            thing = None if member is None else self._defined(member)
        return thing

    def has(self, name):
        path, _, keyword = name.removesuffix("=)").partition("(")
        thing = self.find(path)
        return thing is not None and (not keyword or keyword in self.keywords(thing))

    def keywords(self, thing):
        """With each key of `**options: Unpack[Options]`."""
        function = members_of(thing).get("__init__") if is_class(thing) else thing
        if function is None or function.is_alias or not function.is_function:
            return set()
        names = set()
        for one in function.parameters:
            if one.kind in VARIADIC:
                if str(one.annotation).startswith("Unpack["):
                    names.update(*map(members_of, self.classes_in(one.annotation)))
            elif one.kind is not griffe.ParameterKind.positional_only:
                names.add(one.name)
        return names - {"self", "cls"}

    def classes_in(self, annotation):
        parts = annotation.iterate(flat=True) if isinstance(annotation, griffe.Expr) else ()
        named = (self.find(p.canonical_path) for p in parts if isinstance(p, griffe.ExprName))
        return [thing for thing in named if thing is not None and is_class(thing)]

    def _defined(self, member):
        """What an import, `new = old` or `new = decorator(old)` of a function stands for."""
        if member.is_alias:
            is_ours = member.target_path.split(".")[0] == self.package.name
            return self.find(member.target_path) if is_ours else member
        value = member.value if member.is_attribute and member.parent.is_module else None
        if is_call := isinstance(value, griffe.ExprCall):
            value = next(iter(value.arguments), None)
        old = self.find(value.canonical_path) if isinstance(value, griffe.ExprName) else None
        return member if old is None or old.is_alias or (is_call and not old.is_function) else old


def is_class(thing):
    return not thing.is_alias and thing.is_class


def members_of(thing):
    if thing.is_alias:
        return {}
    family = [thing, *thing.mro()] if thing.is_class else [thing]
    return {name: member for each in reversed(family) for name, member in each.members.items()}


class Page:
    """The code on a page or in an example: its programs, and the snippets in its text."""

    def __init__(self, file):
        programs, spans, lines = [file.read_text()], [], []
        if file.suffix == ".md":
            programs, tokens = [block.source for block in blocks_of(file)], tokens_of(file)
            inline = [part for token in tokens for part in token.children or ()]
            spans = [part.content for part in inline if part.type == "code_inline"]
            others = (t.content for t in tokens if t.type == "fence" and t.content not in programs)
            lines = [line for text in others for line in text.splitlines()]
        self.snippets, text = spans + lines, "\n".join(spans)
        references = re.sub(r"(?<=\w):(?=\w)", ".", "\n".join(self.snippets))  # As in team files.
        self.paths = set(re.findall(r"\b\w+(?:\.\w+)+", references))
        self.words = set(re.findall(r"^@?(?:await )?(\w+)(?:$|[(.=\[])", text, re.M))
        self.attributes = set(re.findall(r"(\w*)\.(?=(\w+))", text))
        self.calls = {
            (function, keyword)
            for function, arguments in re.findall(r"(\w+)\((?=(.*))", text)
            for keyword in [None, *re.findall(r"(\w+)=", arguments)]
        }
        for node in (node for program in programs for node in ast.walk(ast.parse(program))):
            if isinstance(node, ast.ImportFrom):
                self.paths |= {f"{node.module}.{alias.name}" for alias in node.names}
            elif isinstance(node, ast.Attribute):
                self.attributes.add((getattr(node.value, "id", ""), node.attr))
            elif isinstance(node, ast.ClassDef):
                methods = [each.name for each in node.body if hasattr(each, "name")]
                self.attributes |= set(product(map(ast.unparse, node.bases), methods))
            elif isinstance(node, ast.Call):
                function = ast.unparse(node.func).rpartition(".")[2]
                self.calls |= {(function, k) for k in [None, *(k.arg for k in node.keywords)]}

    def members(self, owner):
        """The names that may be the owner's. What follows another class's name is not."""
        dotted = {name for left, name in self.attributes if left == owner or not left[:1].isupper()}
        return {name for name in self.words | dotted if not name.startswith("_")}


def names_shown(source, pages):
    """A word on a page counts as a member or keyword of whatever that page names or is given."""
    paths = {path for page in pages for path in page.paths if is_exported(source, path)}
    modules = {source.package.name, *paths, *(path.rpartition(".")[0] for path in paths)}
    homes = {}  # For a name that is shown with no import, the shortest path to it.
    for module in sorted(modules, key=lambda path: (path.count("."), path)):
        for name in exports_of(source.find(module)):
            homes.setdefault(name, f"{module}.{name}")
    called = {function for page in pages for function, _ in page.calls}
    shown = set()
    for page in pages:
        found = [*(page.paths & paths), *(homes[word] for word in page.words & homes.keys())]
        shown.update(found)
        for path in found:
            thing, name = source.find(path), path.rpartition(".")[2]
            if thing is None or thing.is_alias or thing.is_module:
                continue
            shown |= {
                f"{path}({keyword}=)"
                for keyword in source.keywords(thing)
                if (name, keyword) in page.calls or (keyword in page.words and name in called)
            }
            if thing.is_class:
                more = [f"{path}.{each}" for each in page.members(name) & members_of(thing).keys()]
                shown.update(more)
            else:
                given = source.classes_in(thing.annotation)
                more = [homes[each.name] for each in given if each.name in homes]
            found += [each for each in more if each not in found]
    return shown


def exports_of(thing):
    is_module = thing is not None and not thing.is_alias and thing.is_module
    return [str(name) for name in (is_module and thing.exports) or ()]


def is_exported(source, path):
    module, _, name = path.rpartition(".")
    return bool(exports_of(source.find(path))) or name in exports_of(source.find(module))


def commands(name="agents", command=None):
    """Each command and its flags."""
    if command is None:
        from typer.main import get_command

        from agents.cli.app import app

        command = get_command(app)
    options = [one for one in command.params if one.param_type_name == "option"]
    found = {name: {flag for one in options for flag in one.opts + one.secondary_opts}}
    for word, below in getattr(command, "commands", {}).items():
        found |= commands(f"{name} {word}", below)
    return found


def commands_shown(offered, pages):
    shown = set()
    for page in pages:
        alone = {snippet.split()[0] for snippet in page.snippets if snippet.startswith("-")}
        for command, flags in offered.items():
            for use in (each for each in page.snippets if f" {command} " in f" {each} "):
                shown |= {command, *(f"{command} {f}" for f in flags & {*use.split(), *alone})}
    return shown


def routes():
    from starlette.testclient import TestClient

    from agents import Agent
    from agents.server import create_app

    with TestClient(create_app(Agent("any")), base_url="http://127.0.0.1") as client:
        paths = client.get("/openapi.json").json()["paths"]
    return {unnamed(f"{method.upper()} {path}") for path in paths for method in paths[path]}


def routes_shown(offered, pages):
    snippets = {unnamed(each) for page in pages for each in page.snippets}
    return {route for route in offered if snippets & {route, route.split()[1]}}


def unnamed(route):
    """No caller sees the name of a path's parameter."""
    return re.sub(r"(?<=/)(\{\w+\}|[A-Z_]+\b)", "{}", route)


def missing(names, source, commands, routes):
    """Those that are gone, less the members, keywords and flags of one that is gone itself."""
    others = {*routes, *commands, *(f"{c} {f}" for c, flags in commands.items() for f in flags)}
    gone = {name for name in names if name not in others and not source.has(name)}
    inside = tuple(name + joint for name in gone for joint in ".( ")
    return sorted(name for name in gone if not name.startswith(inside))


def unannounced(gone, changelog):
    named = re.findall(r"`([^`\n]+)`", changelog)
    return [name for name in gone if name not in map(unnamed, named)]


def pin():
    """Add what the manual now shows, and forget what has gone."""
    files = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/README.md")]
    files += ROOT.glob("examples/**/*.py")
    pages = [Page(file) for file in files if file.name not in FOR_CONTRIBUTORS]
    source, flags, served = Source(ROOT / "src"), commands(), routes()
    names = {n for n in json.loads(PINNED.read_text()) if not missing([n], source, flags, served)}
    names |= names_shown(source, pages) | commands_shown(flags, pages) | routes_shown(served, pages)
    PINNED.write_text(json.dumps(sorted(names), indent=0) + "\n")


if __name__ == "__main__":
    pin()
