import asyncio

import pytest

from agents import UserError
from agents.toolkit import Passage, Retriever
from tests.toolkit.samples import ARTICLE, pdf


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


async def test_the_index_follows_a_folder(tmp_path):
    write(tmp_path, {"a.MD": "Apples", "in/b.html": ARTICLE, "c.pdf": pdf("Intro", "Cherries")})
    write(tmp_path, {".git/x.md": "Hidden", "._a.md": b"\0", "logo.png": b"\x89", "empty.txt": ""})
    retriever = Retriever()
    await retriever.add_text("Mine", source="help/note")
    await retriever.add_files(tmp_path / "in", source="helpers")
    added = await retriever.add_files(tmp_path, source="help")
    assert added == ["help/a.MD", "help/c.pdf", "help/empty.txt", "help/in/b.html"]
    assert await retriever.search("cherries") == [Passage("help/c.pdf", "Page 2", "Cherries")]
    assert await retriever.add_files(tmp_path, source="help") == []

    (tmp_path / "c.pdf").unlink()
    write(tmp_path, {"a.MD": "Apricots"})
    assert await retriever.add_files(tmp_path, source="help") == ["help/c.pdf", "help/a.MD"]
    assert await retriever.search("apples cherries") == []
    assert {"help/note", "helpers/b.html"} < set(await retriever.sources())


async def test_a_file_is_one_source_however_it_is_reached(tmp_path, monkeypatch):
    write(tmp_path, {"docs/a.md": "Apples"})
    monkeypatch.chdir(tmp_path)
    retriever = Retriever()
    for path in ("docs", "docs/../docs/a.md", tmp_path):
        await retriever.add_files(path)
    assert await retriever.sources() == ["docs/a.md"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "  \n"])
async def test_files_as_people_save_them(tmp_path, encoding, newline):
    text = "# Café\n\nOne\n\n\n\nTwo\n\n".replace("\n", newline)
    write(tmp_path, {"a.md": text.encode(encoding)})
    await (retriever := Retriever()).add_files(tmp_path / "a.md", source="a")
    assert await retriever.search("one") == [Passage("a", "Café", "One\n\nTwo")]


async def test_bad_files_are_listed_and_keep_what_they_had(tmp_path):
    write(tmp_path, {"a.txt": "Apples"})
    await (retriever := Retriever()).add_files(tmp_path, source="d")
    write(tmp_path, {"a.txt": "x\ncafé".encode("cp1252"), "b.pdf": "No", "c.pdf": pdf("")})
    write(tmp_path, {"d.txt": b"Dates\0\0", "z.md": "Zucchini"})
    with pytest.raises(UserError) as raised:
        await retriever.add_files(tmp_path, source="d")
    complaints = ["a.txt, line 2", "PDF cannot be read", "OCR", "not UTF-8", "others were added"]
    for complaint, line in zip(complaints, str(raised.value).splitlines(), strict=True):
        assert complaint in line
    assert {one.text for one in await retriever.search("apples zucchini")} == {"Apples", "Zucchini"}


@pytest.mark.parametrize(
    ("path", "complaint"),
    [("absent", "No such file"), ("a.docx", "Pass its text to add_text"), (".", "no file in")],
)
async def test_a_path_with_nothing_to_read(tmp_path, path, complaint):
    write(tmp_path, {"a.docx": "PK"})
    with pytest.raises(UserError, match=complaint):
        await Retriever().add_files(tmp_path / path)


async def test_html_is_decoded_as_a_browser_would(tmp_path):
    write(tmp_path, {"a.html": "<meta charset=gb2312><p>朱镕基</p>".encode("gbk")})
    await (retriever := Retriever()).add_files(tmp_path, source="d")
    assert await retriever.search("朱镕基") == [Passage("d/a.html", "", "朱镕基")]


async def test_a_linked_file_is_of_the_kind_that_the_link_says(tmp_path):
    write(tmp_path, {"blob": "Apples"})
    (tmp_path / "a.md").symlink_to("blob")
    await (retriever := Retriever()).add_files(tmp_path / "a.md", source="a")
    assert await retriever.search("apples") == [Passage("a", "", "Apples")]


@pytest.fixture
async def helped(tmp_path):
    write(tmp_path, {"help/a.md": "Apples", "help/b.md": "Beans"})
    await (retriever := Retriever()).add_files(tmp_path / "help", source="help")
    return retriever


@pytest.mark.parametrize("path", ["hlep", "help/absent.md", "a.docx", "unreadable"])
async def test_a_path_that_gives_nothing_drops_nothing(helped, tmp_path, path):
    write(tmp_path, {"a.docx": "PK", "unreadable/c.txt": b"Dates\0\0"})
    with pytest.raises(UserError):
        await helped.add_files(tmp_path / path, source="help")
    assert await helped.sources() == ["help/a.md", "help/b.md"]


async def test_a_file_under_a_folders_name_drops_nothing(helped, tmp_path):
    assert await helped.add_files(tmp_path / "help/a.md", source="help") == ["help"]
    assert await helped.sources() == ["help", "help/a.md", "help/b.md"]


async def test_a_renamed_file_stays_until_its_new_name_is_in(helped, tmp_path):
    class Other:
        async def embed(self, texts):
            return [[1.0] for _ in texts]

    (tmp_path / "help/a.md").rename(tmp_path / "help/c.md")
    with pytest.raises(UserError, match="made with no embedder"):
        await Retriever(helped.index, Other()).add_files(tmp_path / "help", source="help")
    assert await helped.sources() == ["help/a.md", "help/b.md"]


async def test_a_bad_file_does_not_keep_a_deleted_one(helped, tmp_path):
    (tmp_path / "help/a.md").unlink()
    write(tmp_path, {"help/c.txt": b"Dates\0\0"})
    with pytest.raises(UserError, match="others were added"):
        await helped.add_files(tmp_path / "help", source="help")
    assert await helped.sources() == ["help/b.md"]


async def texts(retriever):
    return sorted(one.text for one in await retriever.search("apples beans corn dates", limit=9))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "additions",
    [
        [("help", "help"), ("other", "help/faq")],
        [("help", "help"), ("other/b.md", "help/extra.md")],
        [("help", "help"), ("help/.drafts", "help/.drafts")],
        [("help", None), ("help/.drafts", None)],
        [("help", None), ("help/.drafts/d.md", None)],
        [("help", None), ("second/help", None)],
        [("help", "help"), ("second/help", None)],
    ],
)
async def test_no_refresh_drops_or_replaces_another_source(tmp_path, additions, order):
    write(tmp_path, {"help/a.md": "Apples", "help/faq/b.md": "Beans", "other/b.md": "Corn"})
    write(tmp_path, {"help/.drafts/d.md": "Corn", "second/help/a.md": "Corn"})
    for again in (False, True):
        for path, source in additions[::order]:
            retriever = Retriever(tmp_path / "i.db")
            assert bool(await retriever.add_files(tmp_path / path, source=source)) is not again
    assert await texts(retriever) == ["Apples", "Beans", "Corn"]
    assert str(tmp_path) not in str(await retriever.sources())


@pytest.mark.parametrize("refreshed", ["help", "help/faq"])
@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("order", [1, -1])
async def test_either_nested_folder_drops_a_deleted_file(tmp_path, refreshed, is_named, order):
    write(tmp_path, {"help/a.md": "Apples", "help/faq/b.md": "Beans", "help/faq/c.md": "Corn"})
    retriever = Retriever()
    for path in ["help", "help/faq"][::order]:
        await retriever.add_files(tmp_path / path, source=path if is_named else None)
    (tmp_path / "help/faq/b.md").unlink()
    await retriever.add_files(tmp_path / refreshed, source=refreshed if is_named else None)
    assert await texts(retriever) == ["Apples", "Corn"]


async def test_namesakes_added_at_once_are_both_kept(tmp_path):
    write(tmp_path, {"one/a.md": "Apples", "two/a.md": "Beans"})
    retriever = Retriever()
    await asyncio.gather(*(retriever.add_files(tmp_path / n / "a.md") for n in ("one", "two")))
    assert await retriever.sources() == ["a.md", "a.md (2)"]
    await retriever.remove(str(tmp_path / "one/a.md"))
    assert await texts(retriever) == ["Beans"]


async def test_a_named_folder_may_move(helped, tmp_path):
    (tmp_path / "help").rename(tmp_path / "moved")
    (tmp_path / "moved/a.md").unlink()
    assert await helped.add_files(tmp_path / "moved", source="help") == ["help/a.md"]


@pytest.mark.parametrize("source", [None, "help"])
async def test_files_as_the_first_release_indexed_them(tmp_path, source):
    write(tmp_path, {"help/a.md": "Apples", "help/c.md": b"\0\0C"})
    retriever, folder = Retriever(), source or (tmp_path / "help").resolve().as_posix()
    for name, text in {"a.md": "Apples", "b.md": "Beans", "c.md": "Corn"}.items():
        await retriever.index.put(
            f"{folder}/{name}", "file:0", [Passage(f"{folder}/{name}", "", text)], []
        )
    assert str(tmp_path) not in str(await retriever.search("apples"))
    with pytest.raises(UserError, match="others were added"):
        await retriever.add_files(tmp_path / "help", source=source)
    assert await texts(retriever) == ["Apples", "Corn"]
    assert "help/a.md" in await retriever.sources()


async def test_a_mistyped_path_takes_no_name(tmp_path):
    write(tmp_path, {"help/a.md": "Apples"})
    with pytest.raises(UserError, match="No such file"):
        await (retriever := Retriever()).add_files(tmp_path / "hlep/a.md")
    assert await retriever.add_files(tmp_path / "help/a.md") == ["a.md"]
