"""Build the manual as a site in build/site: `uv run --only-group docs python .ci/docs_site.py`.

The site has the repository's layout, so links are written for the repository. The README is the
first page, and a source file or folder that a page links to becomes a page too.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import griffe

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
PAGES = BUILD / "pages"
PICTURES = {".png", ".svg"}
CODE_OR_LINK = re.compile(r"(`+).*?\1|\]\((?![a-z]+:|#)(?P<path>[^)#\s]+)", re.S)


def place_of(source):
    if source.is_dir() or source.name == "README.md":
        folder = source if source.is_dir() else source.parent
        return PAGES / folder.relative_to(ROOT) / "index.md"
    place = PAGES / source.relative_to(ROOT)
    return place if source.suffix in {".md", *PICTURES} else place.with_name(f"{place.name}.md")


def markdown_of(source):
    if source.suffix == ".md":
        return source.read_text()
    title = f"# `{source.relative_to(ROOT)}`\n\n"
    if source.is_dir():
        names = sorted(file.name for file in source.iterdir() if file.name[0] not in "._")
        return title + "".join(f"- [`{name}`]({name})\n" for name in names)
    return f"{title}`````{source.suffix[1:]}\n{source.read_text()}\n`````\n"


def add(source):
    """Put a file or folder on the site, with all that it links to."""
    if (source / "README.md").exists():
        source /= "README.md"
    place = place_of(source)
    if place.exists():
        return place
    place.parent.mkdir(parents=True, exist_ok=True)
    if source.suffix in PICTURES:
        return shutil.copy(source, place)
    place.touch()  # Pages link to each other.

    def relink(match):
        if not match["path"]:
            return match[0]
        target = ((source if source.is_dir() else source.parent) / match["path"]).resolve()
        if not target.exists():
            sys.exit(f"{source} links to {match['path']}, which does not exist.")
        return f"]({os.path.relpath(add(target), place.parent)}"

    place.write_text(CODE_OR_LINK.sub(relink, markdown_of(source)))
    return place


def manual():
    """The sections of the README's table of pages. Any page that it leaves out goes last."""
    unlisted = sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))
    for page in ["README.md", *unlisted]:
        add(ROOT / page)
    sections = {}
    table = (ROOT / "README.md").read_text().split("## Manual")[1]
    for title, links in re.findall(r"^\| (\w.*?) \|(.*)", table, re.M):
        pages = re.findall(r"\(([\w/-]+\.md)", links)
        sections[title] = [str(place_of(ROOT / page).relative_to(PAGES)) for page in pages]
        unlisted = [page for page in unlisted if page not in pages]
    if unlisted:
        sections.setdefault("More", []).extend(unlisted)
    return [{title: pages} for title, pages in sections.items() if pages]


def modules_in(package):
    yield package
    for member in package.members.values():
        if not member.is_alias and member.is_module:
            yield from modules_in(member)


def reference():
    """A page for each module that the manual imports from, with the names no earlier one has."""
    package = griffe.load("agents", search_paths=[ROOT / "src"], allow_inspection=False)
    shown = json.loads((ROOT / "tests" / "fixtures" / "public-api.json").read_text())
    parents = {name.rpartition(".")[0] for name in shown}
    modules = {each.path: each for each in modules_in(package) if each.path in parents}
    (PAGES / "reference").mkdir()
    seen = set()
    for module in sorted(modules, key=lambda path: (path.count("."), path)):
        exported = {name: modules[module][name] for name in map(str, modules[module].exports or ())}
        homes = {each.canonical_path: name for name, each in exported.items() if not each.is_module}
        names = [f"{module}.{name}" for home, name in homes.items() if home not in seen]
        seen.update(homes)
        if names:
            entries = "".join(f"\n::: {name}\n" for name in names)
            (PAGES / "reference" / f"{module}.md").write_text(f"# `{module}`\n{entries}")
            yield {module.removeprefix("agents."): f"reference/{module}.md"}


if __name__ == "__main__":
    for folder in PAGES, BUILD / "site":
        shutil.rmtree(folder, ignore_errors=True)
    nav = [{"Start": "index.md"}, *manual(), {"API reference": list(reference())}]
    settings = (ROOT / "mkdocs.yml").read_text()
    (BUILD / "mkdocs.yml").write_text(f"{settings}\nnav: {json.dumps(nav)}\n")
    command = [sys.executable, "-m", "zensical", "build", "--clean", "--strict"]
    sys.exit(subprocess.run(command, cwd=BUILD).returncode)
