"""Runs a Markdown page's Python blocks as one program: `python doc_runner.py PAGE [NEED ...]`.

A block after `<!-- needs: X -->` runs only if X is given. Each server variable that the page might
read must be set already, as `tests/test_docs.py` does, and the program may reach no other server.

A block whose first line is `# NAME.py` is added to that file, which is then imported afresh.
"""

import ast
import asyncio
import contextvars
import gc
import importlib
import inspect
import os
import re
import socket
import sys
import traceback
import types
import warnings
import weakref
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from markdown_it import MarkdownIt

MODEL_URLS = ("OPENAI_BASE_URL", "LLAMACPP_BASE_URL", "OLLAMA_BASE_URL", "VLLM_BASE_URL")
LOOPBACK = ("127.0.0.1", "::1", "localhost")
# These clients are native code, which an audit hook cannot watch. A page's own address for one is
# swapped for the variable's.
NATIVE_ADDRESSES = {
    "DATABASE_URL": r"""(?<=["'])postgres(ql)?://[^"']*""",
    "TEMPORAL_ADDRESS": r"[\w.-]+:7233\b",
}


@dataclass
class Block:
    line: int
    source: str
    needs: set[str]

    @property
    def file(self):
        named = re.match(r"# (\w+\.py)\b", self.source)
        return named and Path(named[1])


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8-sig"))


def blocks_of(page):
    blocks, needs = [], set()
    for token in tokens_of(page):
        if token.type == "fence" and token.info.lower().split()[:1] in (["python"], ["py"]):
            blocks.append(Block(token.map[0] + 2, token.content, needs))
        comment = re.fullmatch(r"\s*<!--\s*needs:(.*?)-->\s*", token.content)
        needs = set(re.findall(r"[\w-]+", comment[1])) if comment else set()
    return blocks


def compiled(page, block):
    source = "\n" * (block.line - 1) + block.source
    for variable, address in NATIVE_ADDRESSES.items():
        source = re.sub(address, os.environ[variable], source)
    return compile(source, str(page), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)


def add_to_file(block):
    with block.file.open("a", encoding="utf-8") as file:
        file.write(block.source)


def import_afresh(name):
    sys.modules.pop(name, None)
    importlib.invalidate_caches()
    importlib.import_module(name)


def confine_network(faults):
    """Allow the model servers, and any server that the page itself starts on loopback."""
    ports = {urlsplit(os.environ[variable]).port for variable in MODEL_URLS}
    own = weakref.WeakSet()

    def refuse(target):
        faults.append(f"The page tried to reach {target}, which is not a server of the tests.")
        raise PermissionError(faults[-1])

    def audit(event, arguments):
        if event == "socket.getaddrinfo" and arguments[0] not in (None, *LOOPBACK):
            refuse(arguments[0])
        if event not in ("socket.bind", "socket.connect") or arguments[0].family == socket.AF_UNIX:
            return
        host, port = arguments[1][:2]
        if event == "socket.bind":
            own.add(arguments[0])
        elif host not in LOOPBACK or port not in ports | {
            listener.getsockname()[1] for listener in own if listener.fileno() >= 0
        }:
            refuse(f"{host}:{port}")

    sys.addaudithook(audit)


def note_unraisable(faults):
    """A leaked resource warns from its finalizer, where the error would only be printed."""

    def hook(unraisable):
        faults.append("".join(traceback.format_exception(unraisable.exc_value)))

    sys.unraisablehook = hook


def run(page, available):
    faults = []
    confine_network(faults)
    note_unraisable(faults)
    warnings.simplefilter("error")
    program = sys.modules["__main__"] = types.ModuleType("__main__")
    sys.argv, sys.path[0] = [page.name], os.getcwd()
    context = contextvars.copy_context()
    with asyncio.Runner() as loop:
        for block in blocks_of(page):
            if block.needs <= available and block.file:
                add_to_file(block)
                import_afresh(block.file.stem)
            elif block.needs <= available:
                # Only a block with a top-level await enters the loop, so others may start theirs.
                outcome = context.run(eval, compiled(page, block), vars(program))
                if inspect.iscoroutine(outcome):
                    loop.run(outcome, context=context)
    gc.collect()
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    run(Path(sys.argv[1]), set(sys.argv[2:]))
