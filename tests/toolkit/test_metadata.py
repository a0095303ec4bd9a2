"""Tenants that share an index."""

import asyncio
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from agents import Agent, Runner, UserError
from agents.testing import ScriptedModel, function_call
from agents.toolkit import Retriever, WebReader
from tests.toolkit.test_retriever import TEXTS, ListIndex, Topics

A, B = {"tenant": "a"}, {"tenant": "b"}


async def found(retriever, where, query="refund"):
    return sorted(passage.source for passage in await retriever.search(query, where=where))


async def shared():
    retriever = Retriever(embedder=Topics())
    await retriever.add_text("A refund takes a day.", source="a/faq", metadata=A)
    await retriever.add_text("A refund takes a year.", source="b/faq", metadata=B)
    return retriever


@pytest.mark.parametrize(("embedder", "query"), [(None, "refund"), (Topics(), "money")])
async def test_the_filter_comes_before_the_ranking(embedder, query):
    retriever = Retriever(embedder=embedder)
    await retriever.add_text("A parcel, a lamp and a refund.", source="small", metadata=A)
    better = "".join(f"# {number}\nRefund refund.\n" for number in range(60))
    await retriever.add_text(better, source="large", metadata=B)
    assert await found(retriever, None, query) == ["large"] * 5
    assert await found(retriever, A, query) == ["small"]


async def test_values_match_exactly():
    retriever, key = Retriever(embedder=Topics()), "a.\"b'\ud800"
    values = [1, "1", True, "a", "A", "a\0b", "%", "", "' OR 1 --", "\ud800", "?", 2**70]
    await retriever.add_text("A refund.", source="plain")
    assert await found(retriever, A) == []
    for at, value in enumerate(values):
        await retriever.add_text("A refund.", source=str(at), metadata={key: value, "odd": at % 2})
    for at, value in enumerate(values):
        where = {key: value}
        assert await found(retriever, where) == await retriever.sources(where=where) == [str(at)]
    for where, sources in [
        ({key: ["a", "A"]}, ["3", "4"]),
        ({key: ["a", "A"], "odd": 1}, ["3"]),
        ({key: []}, []),
        ({"other": "a"}, []),
    ]:
        assert await found(retriever, where) == await retriever.sources(where=where) == sources


async def test_a_tenant_cannot_replace_anothers_source():
    retriever = await shared()
    for text in ("A refund takes a day.", "Changed."):
        for other in (B, None, A | {"more": 1}):
            with pytest.raises(UserError, match="other metadata"):
                await retriever.add_text(text, source="a/faq", metadata=other)
    assert not await retriever.add_text("A refund takes a day.", source="a/faq", metadata=A)
    assert await retriever.add_text("No refund.", source="a/faq", metadata=A)
    await retriever.remove("a/faq")
    await retriever.add_text("A refund.", source="a/faq", metadata=B)
    assert (await found(retriever, A), await found(retriever, B)) == ([], ["a/faq", "b/faq"])


async def test_nor_by_adding_it_at_the_same_time(tmp_path):
    adds = [
        Retriever(tmp_path / "i.db").add_text("A refund.", source="faq", metadata=tenant)
        for tenant in (A, B)
    ]
    outcomes = await asyncio.gather(*adds, return_exceptions=True)
    assert {type(outcome) for outcome in outcomes} == {bool, UserError}


async def test_nor_drop_anothers_files(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}.md").write_text("A refund.")
    retriever = Retriever()
    await retriever.add_files(tmp_path / "a", source="help", metadata=A)
    with pytest.raises(UserError, match="other metadata"):
        await retriever.add_files(tmp_path / "b", source="help", metadata=B)
    await retriever.add_files(tmp_path / "b", metadata=B)
    assert await retriever.add_files(tmp_path / "a", source="help", metadata=A) == []
    assert (await found(retriever, A), await found(retriever, B)) == (["help/a.md"], ["b/b.md"])


async def test_two_tenants_add_one_page(site):
    retriever, reader = Retriever(), WebReader(allow=["127.0.0.1"])
    url = site.serve("<p>A refund.</p>")
    await retriever.add_url(url, reader=reader, metadata=A)
    await retriever.add_url(url, reader=reader, source="b/page", metadata=B)
    assert (await found(retriever, A), await found(retriever, B)) == ([url], ["b/page"])


async def told(tool, context, arguments=None):
    call = function_call("search_documents", arguments or {"query": "refund"})
    model = ScriptedModel([call, "Done."])
    await Runner.run(Agent("a", model=model, tools=[tool]), "hi", context=context)
    return [*model.requests[1].history][-1].output


async def test_a_tools_filter_comes_from_the_context_and_not_the_model():
    async def of_the_run(context):
        return context.context

    retriever = await shared()
    tool = retriever.as_tool(where=of_the_run)
    assert list(tool.params_json_schema["properties"]) == ["query"]
    first, second = await asyncio.gather(told(tool, A), told(tool, B))
    assert "day" in first and "year" not in first and "tenant" not in first
    assert "year" in second and "day" not in second
    assert "year" not in await told(tool, A, {"query": "refund", "where": B, "context": B})
    assert await told(retriever.as_tool(where=A), B) == first


@pytest.mark.parametrize("context", [None, {}, {"tenant": None}, {"tenant": [None]}, "a"])
async def test_a_missing_tenant_is_never_every_tenant(context, caplog):
    tool = (await shared()).as_tool(where=lambda run: run.context)
    assert "refund" not in await told(tool, context)
    assert "UserError: where" in caplog.text


@pytest.mark.parametrize("metadata", ["a", {1: "a"}, {"a": None}, {"a": 0.5}, {"a": ["b"]}])
async def test_bad_metadata(metadata):
    with pytest.raises(UserError, match="metadata"):
        await Retriever().add_text("So.", source="s", metadata=metadata)


async def test_an_index_that_cannot_filter_says_so():
    class Careless(ListIndex):
        async def metadata(self):
            return {}

        async def nearest(self, vector, limit, **options):
            return await super().nearest(vector, limit)

    for index in (ListIndex(), Careless()):
        retriever = Retriever(index, Topics())
        await retriever.add_text("A refund.", source="s")
        with pytest.raises(UserError, match="cannot filter"):
            await retriever.search("refund", where=A)
        with pytest.raises(UserError, match="cannot filter"):
            await retriever.add_text("A refund.", source="t", metadata=A)
        with pytest.raises(UserError, match="cannot filter"):
            retriever.as_tool(where=A)


def version_of(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


async def test_version_1_becomes_2_only_when_it_gets_metadata(tmp_path):
    path = shutil.copy(Path(__file__).with_name("index-v1.sqlite"), tmp_path)
    retriever, reader = Retriever(path, Topics()), Retriever(path, Topics())
    assert await found(reader, A) == await reader.sources(where=A) == []
    await retriever.add_text("A lamp.", source="lamp")
    assert version_of(path) == 1
    await retriever.add_text("A refund.", source="a/faq", metadata=A)
    assert version_of(path) == 2
    assert await found(reader, A) == ["a/faq"]
    assert await found(reader, None) == ["a/faq", "returns"]
    assert not await retriever.add_text(TEXTS["returns"], source="returns")


async def test_version_2_opens(tmp_path):
    path = shutil.copy(Path(__file__).with_name("index-v2.sqlite"), tmp_path)
    retriever = Retriever(path, Topics())
    assert await found(retriever, {"tenant": "a", "year": 2026}, "money") == ["a/faq"]
    assert await retriever.sources() == ["a/faq", "b/faq", "plain"]
