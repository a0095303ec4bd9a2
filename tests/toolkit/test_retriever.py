import asyncio
import json
import math
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from agents import Agent, ModelBehaviorError, Runner, UserError
from agents.exceptions import StoreError
from agents.testing import ScriptedModel, function_call
from agents.toolkit import AddressRefusedError, Passage, Retriever, SQLiteIndex, WebReader
from agents.triage import OnnxEmbedder
from tests.toolkit.samples import ARTICLE

TEXTS = {
    "returns": "# Returns\nRefunds take five days.",
    "delivery": "# Delivery\nA parcel goes by courier.",
    "errors": "Code E-417 means a loose cable.",
}


class Topics:
    """A dimension for each topic's words, and a small one that every text shares."""

    def __init__(self, topics=("refund money", "parcel package", "lamp light")):
        self.topics, self.seen = topics, []

    async def embed(self, texts):
        self.seen += texts
        counts = [
            [sum(map(t.lower().count, topic.split())) for topic in self.topics] for t in texts
        ]
        return [[*count, 0.1] for count in counts]


class ListIndex:
    """The least that another vector store has to do."""

    def __init__(self):
        self.kept, self.rows = None, {}

    async def fingerprint(self, first=None):
        self.kept = first if self.kept is None else self.kept
        return self.kept

    async def versions(self):
        return {source: version for source, (version, _) in self.rows.items()}

    async def put(self, source, version, passages, vectors):
        self.rows[source] = version, list(zip(passages, vectors, strict=True))

    async def remove(self, source):
        self.rows.pop(source, None)

    async def matching(self, query, limit):
        return []

    async def nearest(self, vector, limit):
        rows = [row for _, rows in self.rows.values() for row in rows]
        scored = [(passage, 1 - math.dist(vector, its) ** 2 / 2) for passage, its in rows]
        return sorted(scored, key=lambda pair: -pair[1])[:limit]


async def filled(*arguments, **options):
    retriever = Retriever(*arguments, **options)
    for source, text in TEXTS.items():
        await retriever.add_text(text, source=source)
    return retriever


async def found(retriever, query):
    return [passage.source for passage in await retriever.search(query)]


async def test_keywords_and_vectors_each_find_what_the_other_misses():
    keywords, vectors = await filled(), await filled(ListIndex(), Topics())
    both = await filled(embedder=Topics())
    assert await found(keywords, "my money") == []
    assert await found(vectors, "my money") == await found(both, "my money") == ["returns"]
    assert await found(vectors, "light e-417") == []
    assert await found(keywords, "light e-417") == await found(both, "light e-417") == ["errors"]
    # What both find comes before what either puts first.
    assert await found(both, "money money package courier") == ["delivery", "returns"]
    assert await both.search("refund") == [Passage("returns", "Returns", "Refunds take five days.")]


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("We refunded it", "REFUNDS"),
        ("Un café", "cafe"),
        ("Die Straße", "strasse"),
        ("电灯可以退货吗", "怎么退货"),
        ("我的猫很可爱", "猫"),
        ("환불은 가능합니다", "환불"),
        ("किताब वापस", "किताब"),
        ("It is what it is", "what is it"),
        ("Use max_turns", "max_turns"),
        ("A zebra \ud800\0 here", "zebra\" NEAR( * -text: \0 \ud800 \u0301 '; DROP TABLE words"),
    ],
    ids=ascii,
)
async def test_keyword_search_takes_any_text(text, query):
    retriever = await filled()
    await retriever.add_text(text, source="it")
    assert "it" in await found(retriever, query)


async def test_a_query_with_nothing_to_go_on_finds_nothing():
    retriever = await filled()
    assert [await found(retriever, q) for q in ("", "?!", "Is a zebra a horse?")] == [[], [], []]
    assert await found(Retriever(embedder=Topics()), "money") == []


@pytest.mark.parametrize("index", [SQLiteIndex, ListIndex])
async def test_a_source_is_replaced_only_when_it_changes(index):
    retriever = await filled(index(), embedder := Topics())
    assert await found(retriever, "refund") == ["returns"]
    embedder.seen.clear()
    assert not await retriever.add_text(TEXTS["returns"], source="returns") and not embedder.seen
    assert await retriever.add_text("Lamps only.", source="returns")
    assert (await found(retriever, "refund"), await found(retriever, "light")) == ([], ["returns"])
    await retriever.remove("returns")
    assert await retriever.sources() == ["delivery", "errors"]
    assert await found(retriever, "lamps") == []


async def test_other_chunking_counts_as_a_change(tmp_path):
    await filled(tmp_path / "i.db")
    finer = await filled(tmp_path / "i.db", chunk_size=16, chunk_overlap=0)
    assert [one.text for one in await finer.search("days")] == ["five days."]


async def test_retrievers_share_a_file_and_see_each_others_changes(tmp_path):
    one, other = await asyncio.gather(*(filled(tmp_path / "i.db", Topics()) for _ in range(2)))
    assert await found(one, "money") == ["returns"]
    await other.add_text("A lamp.", source="returns")
    assert (await found(one, "money"), await found(one, "light")) == ([], ["returns"])


@pytest.mark.parametrize(
    ("made_with", "opened_with", "complaint"),
    [
        (Topics(), Topics(["lamp", "refund", "cable"]), "another embedder"),
        (Topics(), Topics(["lamp"]), "another embedder"),
        (None, Topics(), "no embedder"),
        (Topics(), None, "an embedder"),
    ],
)
async def test_a_changed_embedder_is_noticed(tmp_path, made_with, opened_with, complaint):
    original = await filled(tmp_path / "i.db", made_with)
    changed = Retriever(tmp_path / "i.db", opened_with)
    with pytest.raises(UserError, match=f"made with {complaint}"):
        await changed.add_text("New", source="returns")
    if opened_with:
        with pytest.raises(UserError, match=f"made with {complaint}"):
            await changed.search("refund")
    else:
        assert await found(changed, "refund") == ["returns"]
    assert await found(original, "refund") == ["returns"]


@pytest.mark.parametrize("vectors", [[], [[1, 2]], [[]], [[math.nan, 0, 0, 0]]])
async def test_a_faulty_embedder_loses_nothing(vectors):
    retriever = await filled(embedder=(embedder := Topics()))
    embedder.embed = lambda texts: asyncio.sleep(0, vectors)
    with pytest.raises(ModelBehaviorError, match="embedder"):
        await retriever.add_text("New", source="returns")
    del embedder.embed
    assert await found(retriever, "money") == ["returns"]


async def test_a_url_is_a_source_under_the_address_rule(site):
    retriever, url = Retriever(), site.serve(ARTICLE)
    with pytest.raises(AddressRefusedError):
        await retriever.add_url(url)
    assert await retriever.add_url(url, reader=WebReader(allow=["127.0.0.1"]))
    (passage,) = await retriever.search("E27")
    assert (passage.source, passage.heading) == (url, "Caring for lamps > Lamp care > Bulbs")


async def test_the_tool_gives_sources():
    calls = [function_call("help", {"query": query}) for query in ("refund courier", "zebra")]
    model = ScriptedModel([calls, "Done."])
    tool = (await filled()).as_tool("help", "Search our policies.", limit=1)
    await Runner.run(Agent(name="a", model=model, tools=[tool]), "Hi")
    hit, miss = (item.output for item in [*model.requests[1].history][-2:])
    assert [set(passage) for passage in json.loads(hit)] == [{"source", "heading", "text"}]
    assert "Nothing was found" in miss and tool.description == "Search our policies."


async def test_the_first_format_is_still_read(tmp_path):
    path = shutil.copy(Path(__file__).with_name("index-v1.sqlite"), tmp_path)
    retriever = Retriever(path, Topics())
    assert await found(retriever, "money cable") == ["returns", "errors"]
    assert not await retriever.add_text(TEXTS["returns"], source="returns")
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 3")
    with pytest.raises(StoreError, match="later version"):
        await Retriever(path).sources()


async def test_someone_elses_file_is_left_alone(tmp_path):
    (tmp_path / "notes.md").write_text("Some notes that were here first.")
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
        db.execute("CREATE TABLE sources (name)")
    for path in list(tmp_path.iterdir()):
        before = path.read_bytes()
        with pytest.raises(StoreError, match="another kind"):
            await filled(path)
        assert path.read_bytes() == before


async def test_bad_arguments_are_named(tmp_path):
    retriever = Retriever()
    for mistake, complaint in [
        (retriever.search("lamp", limit=2.5), "limit is a whole number"),
        (retriever.add_text("Lamps", source="a", title=None), "text and title of a"),
        (retriever.add_files(tmp_path, source=tmp_path), "name is a str"),
        (retriever.remove(tmp_path), "name is a str"),
    ]:
        with pytest.raises(UserError, match=complaint):
            await mistake


async def test_a_name_that_is_not_utf_8_can_be_added_and_removed():
    await (retriever := Retriever()).add_text("Lamps", source="caf\udce9")
    assert await retriever.sources() == ["caf?"]
    await retriever.remove("caf\udce9")
    assert await retriever.sources() == []


@pytest.mark.parametrize(
    "options",
    [
        *({"chunk_size": 200}, {"chunk_size": 1e3}, {"chunk_overlap": -1}, {"chunk_overlap": 0.1}),
        *({"embedder": "x"}, {"index": None}, {"index": Topics()}),
    ],
)
def test_bad_options(options):
    with pytest.raises(UserError, match=next(iter(options))):
        Retriever(**options)


@pytest.mark.embeddings
async def test_with_a_real_embedder(tmp_path):
    await filled(tmp_path / "i.db", OnnxEmbedder())
    reopened = Retriever(tmp_path / "i.db", OnnxEmbedder())
    assert (await found(reopened, "When do I get my money back?"))[0] == "returns"
    assert await found(reopened, "Who painted the Mona Lisa?") == []
    for other in (OnnxEmbedder(pooling="cls"), OnnxEmbedder(prefix="query: ")):
        with pytest.raises(UserError, match="another embedder"):
            await Retriever(tmp_path / "i.db", other).search("money")
