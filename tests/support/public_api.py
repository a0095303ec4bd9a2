"""Describes the public API, and stores it: `uv run python -m tests.support.public_api [--release]`.

A description maps each public name to one line, such as `async def (text, *, limit=5)`.
"""

import argparse
import ast
import json
import re
import sys
from pathlib import Path

import griffe

ROOT = Path(__file__).parents[2]
BASELINE = ROOT / "tests" / "fixtures" / "public-api.json"
ALIAS = "same as "
KIND = griffe.ParameterKind
# Members that Python or Pydantic calls, and programs do not.
MACHINERY = re.compile(
    r"model_config|__(slots|repr|new|del|post_init|init_subclass|match_args|[gs]etattr|reduce"
    r"|\w*pydantic\w*)__"
)


def public_modules():
    page = (ROOT / "docs" / "stability.md").read_text()
    rows = re.findall(r"^\|.*", page.split("## What is public")[1].split("\n## ")[0], re.M)
    return re.findall(r"`(agents[\w.]*)`", "\n".join(rows))


def describe_source(source, modules):
    """The names in each module's `__all__`, and the public members of those that are classes."""
    package = griffe.load(modules[0], search_paths=[source], allow_inspection=False)
    exported = {}
    for path in modules:
        module = package.modules_collection[path]
        assert module.exports is not None, f"{path} is public, so it needs an __all__."
        exported |= {f"{path}.{name}": defined(module[name]) for name in sorted(module.exports)}
    first_names = {thing.path: name for name, thing in reversed(exported.items())}
    api = {}
    for name, thing in exported.items():
        if first_names[thing.path] == name:
            api |= describe(name, thing, first_names)
        else:
            api[name] = ALIAS + first_names[thing.path]
    return api


def defined(member):
    """What an import or a plain `new = old` stands for. Another package's names stay aliases."""
    if member.is_alias:
        ours = member.target_path.split(".")[0] == member.path.split(".")[0]
        return defined(member.final_target) if ours else member
    if member.is_attribute and member.parent.is_module:
        return referent(member.value, member) or member
    return member


def referent(expression, within):
    """The thing of ours that an expression names, if it is a bare name."""
    if isinstance(expression, griffe.ExprName):
        try:
            return defined(within.modules_collection[expression.canonical_path])
        except (KeyError, griffe.AliasResolutionError):
            pass
    return None


def describe(name, thing, public):
    if thing.is_alias or thing.is_attribute:
        return {name: "value"}
    if thing.is_module:
        return {name: "module"}
    if thing.is_function:
        return {name: f"{'async ' * ('async' in thing.labels)}def ({', '.join(parameters(thing))})"}
    family = [thing, *thing.mro()]
    bases = {public[cls.path] for cls in family[1:] if cls.path in public}
    bases |= {str(base) for cls in family for base in cls.bases if is_builtin(base)}
    api = {name: f"class ({', '.join(sorted(bases))})"}
    members = {key: member for cls in reversed(family) for key, member in cls.members.items()}
    for key, member in sorted(members.items()):
        if re.fullmatch(r"[^_].*|__\w+__", key) and not MACHINERY.fullmatch(key):
            api |= describe(f"{name}.{key}", member, public)
    return api


def is_builtin(base):
    return str(base) in dir(sys.modules["builtins"])


def parameters(function):
    """Without annotations, and with each key of `**options: Unpack[Options]` as a keyword."""
    listed = []
    for one in function.parameters:
        if one.kind is KIND.var_keyword and str(one.annotation).startswith("Unpack["):
            listed += keywords(one.annotation.slice, function)
        elif not one.name.startswith("_"):
            listed.append(one)
    before = None
    for one in listed:
        if before is KIND.positional_only and one.kind is not before:
            yield "/"
        if one.kind is KIND.keyword_only and before not in (one.kind, KIND.var_positional):
            yield "*"
        before = one.kind
        if stars := {KIND.var_positional: "*", KIND.var_keyword: "**"}.get(one.kind):
            yield stars + one.name
        else:
            yield one.name if one.default is None else f"{one.name}={default(one, function)}"
    if before is KIND.positional_only:
        yield "/"


def keywords(annotation, function):
    options = referent(getattr(annotation, "left", annotation), function)
    names = {name for cls in [options, *options.mro()] for name in cls.attributes}
    return [griffe.Parameter(name, kind=KIND.keyword_only, default="...") for name in sorted(names)]


def default(parameter, function):
    """A literal, even if a constant holds it. Any other default may be spelt as we please."""
    constant = referent(parameter.default, function)
    value = constant.value if constant is not None and constant.is_attribute else parameter.default
    try:
        return repr(ast.literal_eval(str(value))).replace("Ellipsis", "...")
    except (ValueError, SyntaxError):
        return "..."


def describe_routes():
    from starlette.testclient import TestClient

    from agents import Agent
    from agents.server import create_app

    with TestClient(create_app(Agent("any")), base_url="http://127.0.0.1") as client:
        document = client.get("/openapi.json").json()
    paths, shapes = document["paths"], document["components"]["schemas"]
    api = {f"{method.upper()} {path}": "route" for path in paths for method in paths[path]}
    for shape, schema in shapes.items():
        api |= {f"JSON {shape}.{field}": "field" for field in schema.get("properties", {})}
    return api


def describe_command(name, command):
    """A command, its flags, its arguments by position, and the commands under it."""
    api = {name: "command"}
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    api |= {f"{name} ARGUMENT{number}": "argument" for number, _ in enumerate(arguments, 1)}
    for one in command.params:
        if one not in arguments:
            line = "flag" if one.is_flag else "option"
            api |= {f"{name} {flag}": line for flag in one.opts + one.secondary_opts}
    for word, below in getattr(command, "commands", {}).items():
        api |= describe_command(f"{name} {word}", below)
    return api


def describe_everything():
    from typer.main import get_command

    from agents.cli.app import app

    commands = describe_command("$ agents", get_command(app))
    return describe_source(ROOT / "src", public_modules()) | commands | describe_routes()


def expanded(api):
    """With each alias, and its members, spelt out."""
    full = dict(api)
    for name, line in api.items():
        if line.startswith(ALIAS):
            first = line.removeprefix(ALIAS)
            members = (key for key in api if f"{key}.".startswith(f"{first}."))
            full |= {name + key.removeprefix(first): api[key] for key in members}
    return full


def breaks(old, new):
    """Each way in which a program written against `old` could fail with `new`."""
    old, new = expanded(old), expanded(new)
    found = []
    for name, line in old.items():
        if name not in new:
            found.append(f"{name} is gone")
        elif new[name] != line:
            found += [f"{name}: {fault}" for fault in faults(line, new[name])]
    return found


def faults(old, new):
    (kind, _, was), (new_kind, _, now) = old.partition(" ("), new.partition(" (")
    if kind != new_kind:
        return [f"was {kind}, and is {new_kind}"]
    if kind == "class":
        lost = set(re.findall(r"[\w.]+", was)) - set(re.findall(r"[\w.]+", now))
        return [f"is no longer a {base}" for base in sorted(lost)]
    before, after = (griffe.visit("m", Path("m.py"), f"def f({text}: ...") for text in (was, now))
    found = [
        f"{(one.old_value or one.new_value).name}: {one.kind.value.lower()}"
        for one in griffe.find_breaking_changes(before, after)
    ]
    # griffe lets **kwargs stand for a parameter that has gone, but it would be refused or ignored.
    named = [one.name for one in before["f"].parameters if one.kind is not KIND.var_keyword]
    gone = [f"{name}: parameter was removed" for name in named if name not in after["f"].parameters]
    return list(dict.fromkeys(found + gone))


def refresh(baseline, api, release=None):
    """Store `api`. After the first release, only what adds to the stored one."""
    stored = json.loads(baseline.read_text())
    if stored["released"] and (found := breaks(stored["api"], api)):
        sys.exit(
            "\n".join([f"This would break programs written for {stored['released']}:", *found])
        )
    stored = {"released": release or stored["released"], "api": api}
    baseline.write_text(json.dumps(stored, indent=1) + "\n")


if __name__ == "__main__":
    from agents import __version__

    parser = argparse.ArgumentParser(description="Store the public API as the baseline.")
    parser.add_argument("--release", action="store_true", help="refuse any break from now on")
    release = __version__ if parser.parse_args().release else None
    refresh(BASELINE, describe_everything(), release)
