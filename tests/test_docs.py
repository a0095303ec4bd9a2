"""Every page's Python blocks run, and its links lead somewhere."""

import itertools
import os
import re
import socket
import subprocess
import sys
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from agents.triage import OnnxEmbedder
from tests.conftest import SERVERS
from tests.support import doc_runner
from tests.support.doc_runner import blocks_of, tokens_of

ROOT = Path(__file__).parent.parent
PATTERNS = ("README.md", "docs/**/*.md", "examples/**/README.md")
PAGES = sorted(page for pattern in PATTERNS for page in ROOT.glob(pattern))
OUTSIDE_SETTINGS = re.compile(r"(OPENAI|AZURE|AGENTS|OTEL|TEMPORAL)_|PG|.*_(PROXY|API_KEY)$", re.I)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def runs():
    """Each page with no server, and again with all that it needs."""
    for page in PAGES:
        blocks = blocks_of(page)
        if any(not block.needs for block in blocks):
            yield pytest.param(page, [], id=name_of(page))
        if needs := sorted({need for block in blocks for need in block.needs}):
            marks = [getattr(pytest.mark, need) for need in needs if need in SERVERS]
            yield pytest.param(page, needs, id="+".join([name_of(page), *needs]), marks=marks)


@pytest.fixture
def run_page(wire, tmp_path, request):
    # Bound but not listening, so it stands for a server that the page has not asked for.
    closed = socket.socket()
    closed.bind(("127.0.0.1", 0))
    port = closed.getsockname()[1]

    def run(page, needs=()):
        env = {key: value for key, value in os.environ.items() if not OUTSIDE_SETTINGS.match(key)}
        env |= dict.fromkeys(doc_runner.MODEL_URLS, wire.url)
        env |= {
            "OPENAI_API_KEY": "none",
            "DATABASE_URL": f"postgresql://127.0.0.1:{port}/absent",
            "PGHOST": "127.0.0.1",
            "PGPORT": str(port),
            "TEMPORAL_ADDRESS": f"127.0.0.1:{port}",
            "HF_HUB_OFFLINE": "1",
            "PYTHONUTF8": "1",
        }
        if "postgres" in needs:
            env["DATABASE_URL"] = request.getfixturevalue("postgres_url")
        if "temporal" in needs:
            env["TEMPORAL_ADDRESS"] = os.environ[SERVERS["temporal"]]
        if "llamacpp" in needs:
            env["LLAMACPP_BASE_URL"] = os.environ[SERVERS["llamacpp"]]
        if "embeddings" not in needs:
            env["HF_HUB_CACHE"] = str(tmp_path / "no-models")
        command = [sys.executable, doc_runner.__file__, page, *needs]
        return subprocess.run(
            command, cwd=tmp_path, env=env, input="", capture_output=True, text=True, timeout=300
        )

    with closed:
        yield run


@pytest.mark.slow
@pytest.mark.parametrize(("page", "needs"), list(runs()))
async def test_the_python_blocks_run(page, needs, run_page):
    assert set(needs) <= set(SERVERS), f"A block can need only {', '.join(SERVERS)}."
    if "embeddings" in needs:
        await OnnxEmbedder().embed(["Download it here, as the page runs offline."])
    done = run_page(page, needs)
    if done.returncode:
        pytest.fail(f"{done.stdout}\n{done.stderr}", pytrace=False)


def anchors_of(page):
    """The anchors that GitHub gives the page's headings."""
    tokens, seen = tokens_of(page), Counter()
    for opening, heading in itertools.pairwise(tokens):
        if opening.type == "heading_open":
            parts = [p.content for p in heading.children if p.type in ("text", "code_inline")]
            slug = re.sub(r"[^\w\- ]", "", "".join(parts).lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


def broken_links(page):
    parts = [part for token in tokens_of(page) for part in token.children or []]
    for link in filter(None, (part.attrGet("href") or part.attrGet("src") for part in parts)):
        url = urlsplit(link)
        if url.scheme or url.netloc:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        names_heading = url.fragment and target.suffix == ".md"
        if not target.exists() or (
            names_heading and unquote(url.fragment) not in anchors_of(target)
        ):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_links_resolve(page):
    assert list(broken_links(page)) == []


# The checks above must be able to fail.


@pytest.fixture
def page_of(tmp_path):
    def write(*blocks):
        page = tmp_path / "page.md"
        fenced = (b if b.startswith("<!--") else f"```python\n{b}\n```\n" for b in blocks)
        page.write_text("\n".join(["# Title\n", *fenced]))
        return page

    return write


def test_blocks_are_one_program_whether_they_await_or_not(page_of, run_page):
    page = page_of(
        "import asyncio, dataclasses, os, pickle\n"
        "@dataclasses.dataclass\nclass Order:\n    id: 'int'",
        "await asyncio.sleep(0)\nloop = asyncio.get_running_loop()",
        "print(asyncio.run(asyncio.sleep(0, pickle.loads(pickle.dumps(Order(7))))))",
        "<!-- needs: postgres -->",
        "print('only with a server')",
        "await asyncio.sleep(0)\nprint(loop is asyncio.get_running_loop())",
        "print('postgresql://db.invalid/desk' == os.environ['DATABASE_URL'])",
        "print('temporal.invalid:7233' == os.environ['TEMPORAL_ADDRESS'])",
    )
    done = run_page(page)
    assert (done.stdout.split(), done.stderr) == (["Order(id=7)", "True", "True", "True"], "")
    assert [block.needs for block in blocks_of(page)][2:5] == [set(), {"postgres"}, set()]


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("x = 1\nx / 0", 'page.md", line 5, in <module>\n    x / 0'),
        ("import asyncio\nawait asyncio.sleep(0)\nmissing", 'page.md", line 6'),
        ("import warnings\nwarnings.warn('old', DeprecationWarning)", "DeprecationWarning: old"),
        ("open('left-open', 'w')", "ResourceWarning"),
        ("# team.py\nmissing", 'team.py", line 2'),
        # The event alone, so that nothing is looked up even if the guard is broken.
        ("import sys\nsys.audit('socket.getaddrinfo', 'x.invalid', 1, 0, 0, 0)", "reach x.invalid"),
        (
            "import os, socket\nwith socket.socket() as s:\n    try:\n"
            "        s.connect(('127.0.0.1', int(os.environ['PGPORT'])))\n"
            "    except OSError:\n        pass",
            "tried to reach 127.0.0.1",
        ),
    ],
    ids=["error", "async error", "warning", "leak", "file", "outside host", "other port"],
)
def test_a_faulty_block_fails_its_page(block, complaint, page_of, run_page):
    done = run_page(page_of(block))
    assert done.returncode == 1 and complaint in done.stderr


def test_broken_links_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# Use `run_sync()`, or not\n## Limits\n## Limits\n"
        "[a](#use-run_sync-or-not) [b](page.md#limits-1) [c](https://x.invalid/y) `[d](code.md)`\n"
        "[e](#limits-2) [f](gone.md#limits) ![g](gone.png)\n"
    )
    assert list(broken_links(page)) == ["#limits-2", "gone.md#limits", "gone.png"]
