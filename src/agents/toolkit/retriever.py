"""Searches texts, files and web pages, by their words and by their meaning."""

from __future__ import annotations

import asyncio
import hashlib
import inspect
import math
import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from agents._core.numbers import check_count
from agents._core.rows import listed
from agents._core.unicode import encodable
from agents._core.util import MaybeAwaitable, json_bytes, resolved
from agents.exceptions import ModelBehaviorError, UserError
from agents.run_context import RunContextWrapper
from agents.tool import FunctionTool, function_tool
from agents.toolkit.chunking import passages_of
from agents.toolkit.files import KINDS, MAX_CHARS, files_in, read_file
from agents.toolkit.index import FilteringIndex, Index, Passage, Vector
from agents.toolkit.metadata import (
    Metadata,
    Where,
    checked_filter,
    checked_metadata,
    passes,
    refuse_other_metadata,
)
from agents.toolkit.sources import Addition, Origin, digest_in, origin_of
from agents.toolkit.sqlite_index import SQLiteIndex
from agents.toolkit.web_reader import WebReader
from agents.triage.matching import Embedder

__all__ = ["Retriever"]

# An embedder is known by its vector for this text, so it needs no name. Indexes hold the result:
# the text can never change.
_PROBE = "A lamp, 3 parcels and one question."
_SAME_EMBEDDER = 0.99  # Processors and hosted models round a little differently.
_MAX_QUERY_CHARS = 2000
_CANDIDATES = 50
_RANK_DAMPING = 60  # The usual constant of reciprocal rank fusion.


class Retriever:
    """Cuts sources into passages and finds those that answer a query.

    `index` is a file's path or an `Index`, and by default is in memory. With no `embedder`, search
    is by keywords alone. `chunk_size` and `chunk_overlap` are in characters. A passage that shares
    no word with the query is found only if its cosine similarity is at least `min_similarity`.

    The best 50 by keywords and the best 50 by meaning are merged by reciprocal rank fusion. A query
    has no operators. Scripts without spaces are matched by pairs of characters.

    An index refuses an embedder other than the one that filled it, even behind the same name. With
    no embedder you can search any index, but not add to one that has vectors.
    """

    def __init__(
        self,
        index: Index | str | os.PathLike[str] = ":memory:",
        embedder: Embedder | None = None,
        *,
        chunk_size: int = 1000,
        chunk_overlap: int = 150,
        min_similarity: float = 0.2,
    ) -> None:
        check_count("chunk_size", chunk_size, also=int)
        if not (isinstance(chunk_overlap, int) and 0 <= chunk_overlap < chunk_size // 2):
            raise UserError(
                "chunk_overlap is a whole number from 0 to less than half of chunk_size, so "
                f"{chunk_overlap!r} does not go with {chunk_size}."
            )
        if embedder is not None and not hasattr(embedder, "embed"):
            raise UserError(f"An embedder is an object such as OnnxEmbedder(), not {embedder!r}.")
        self.index: Index = SQLiteIndex(index) if isinstance(index, str | os.PathLike) else index
        if not hasattr(self.index, "matching"):
            raise UserError(
                f"index is a file's path or an Index, not {index!r:.100}. For one in memory, "
                "leave it out, as in Retriever(embedder=...)."
            )
        self._embedder = embedder
        self._chunking = chunk_size, chunk_overlap
        self._min_similarity = min_similarity
        self._fingerprint: Vector | None = None
        self._chosen: dict[str, Origin | None] = {}
        """The names given to files, which an `add_files` beside the first may not see yet."""

    async def add_text(
        self, text: str, *, source: str, title: str = "", metadata: Metadata | None = None
    ) -> bool:
        """Add a source, or replace the one of that name. False if nothing had changed.

        `metadata` is what `where` filters by. A source that has other metadata is never replaced.
        """
        source, metadata = _source_name(source), checked_metadata(metadata)
        if not (isinstance(text, str) and isinstance(title, str)):
            raise UserError(f"The text and title of {source} must each be a str.")
        _check_length(source, text)
        versions = await self.index.versions()
        kept = await self._kept_metadata(is_needed=bool(metadata))
        if source in versions:
            refuse_other_metadata(source, kept.get(source, {}), metadata)
        return await self._add(source, title, text, metadata, versions.get(source))

    async def add_url(
        self,
        url: str,
        *,
        reader: WebReader | None = None,
        source: str | None = None,
        metadata: Metadata | None = None,
    ) -> bool:
        """As `add_text`, for a web page, whose source is `url` unless you name it."""
        page = await (reader or WebReader()).fetch(url)
        return await self.add_text(
            page.text, source=source or url, title=page.title, metadata=metadata
        )

    async def add_files(
        self,
        path: str | os.PathLike[str],
        *,
        source: str | None = None,
        metadata: Metadata | None = None,
    ) -> list[str]:
        """Add a file, or make the index match a folder. Gives the sources that changed or went.

        `source` stands for `path` in the sources' names, which otherwise begin with its last part.
        If some files cannot be read, the rest are added before the error that lists them.

        A file that cannot be read keeps its old passages. Text is UTF-8 or UTF-16. A folder drops
        only its own files, and none if it is missing, nothing in it can be read, or the embedder
        fails. A file whose name is another source's gets a number, as in `help/a.md (2)`.
        """
        given, metadata = Path(path).expanduser(), checked_metadata(metadata)
        root = Path(os.path.realpath(given))
        owner = _source_name(source).rstrip("/") if source else ""
        found = await asyncio.to_thread(lambda: files_in(root) if root.is_dir() else [root])
        versions = await self.index.versions()
        kept = await self._kept_metadata(is_needed=bool(metadata))
        held = self._chosen | {name: origin_of(name, each) for name, each in versions.items()}
        addition = Addition(root, owner or Path(os.path.abspath(given)).name, owner, held)
        files = addition.name(found)
        gone = [name for name in addition.left_over(files) if name in versions]
        for name in [*(versions.keys() & files), *gone]:
            refuse_other_metadata(name, kept.get(name, {}), metadata)
        self._chosen |= {name: Origin(owner, file) for name, file in files.items()}
        if not files and not gone:
            raise UserError(f"There is no file in {root} that ends in {', '.join(KINDS)}.")
        changed, problems = [], []
        for each, file in files.items():
            try:
                # If it is a link, its own name says what kind of file it is.
                title, text = await asyncio.to_thread(read_file, given if file == root else file)
                _check_length(each, text)
            except UserError as error:
                problems.append(str(error))
                self._chosen.pop(each, None)
                # If it was to get a new name, it keeps its old one.
                gone = [old for old in gone if held[old] != Origin(None, file)]
                continue
            if await self._add(
                each, title, text, metadata, versions.get(each), Origin(owner, file)
            ):
                changed.append(each)
        if problems and len(problems) == len(files):
            raise UserError("\n".join(listed(problems)))
        for old in gone:  # Last, so that a call that fails loses nothing.
            await self.index.remove(old)
            self._chosen.pop(old, None)
        if problems:
            raise UserError("\n".join([*listed(problems), "The others were added."]))
        return [*gone, *changed]

    async def remove(self, source: str) -> None:
        """Forget a source, if it is there. A file's absolute path also names it."""
        names = [_source_name(source)]
        if os.path.isabs(source) and source not in (versions := await self.index.versions()):
            file = Path(os.path.realpath(source))
            origins = {name: origin_of(name, version) for name, version in versions.items()}
            names = [name for name, origin in origins.items() if origin and origin.location == file]
        for name in names:
            await self.index.remove(name)
            self._chosen.pop(name, None)

    async def sources(self, *, where: Where | None = None) -> list[str]:
        """The names of all that has been added, or that passes `where`, in alphabetical order."""
        if where is None:
            return sorted(await self.index.versions())
        wanted, kept = checked_filter(where), await self._kept_metadata(is_needed=True)
        return sorted(name for name, metadata in kept.items() if passes(metadata, wanted))

    async def search(
        self, query: str, *, limit: int = 5, where: Where | None = None
    ) -> list[Passage]:
        """The passages that best suit the query's first 2,000 characters, best first.

        With `where`, only sources whose metadata has each of its keys, with that value or one of
        that list, are searched.

        Values are `str`, `int` or `bool`, and 7 is not "7". The filter applies before ranking, but
        how rare a word is counts over the whole index.
        """
        check_count("limit", limit, also=int)
        matching, nearest = self.index.matching, self.index.nearest
        if where is not None:
            wanted, index = checked_filter(where), self._filtering_index()
            matching = partial(index.matching, where=wanted)
            nearest = partial(index.nearest, where=wanted)
        if not (query := encodable(query.strip()[:_MAX_QUERY_CHARS])):
            return []
        candidates = max(limit, _CANDIDATES)
        rankings = [await matching(query, candidates)]
        if self._embedder:
            await self._check_embedder(to_add=False)
            (vector,) = await self._embed([query])
            near = await nearest(vector, candidates)
            # First, so that it settles ties.
            rankings.insert(0, [one for one, cosine in near if cosine >= self._min_similarity])
        return await self._without_paths(_fused(rankings)[:limit])

    def as_tool(
        self,
        name: str = "search_documents",
        description: str | None = None,
        *,
        limit: int = 5,
        where: Where | Callable[[RunContextWrapper[Any]], MaybeAwaitable[Where]] | None = None,
    ) -> FunctionTool:
        """A tool that gives `limit` passages for a query. Say in `description` what they cover.

        `where` is a filter, or a function that makes one from the run's context. The model neither
        sees nor sets it.
        """
        check_count("limit", limit, also=int)
        fixed = None if where is None or callable(where) else checked_filter(where)
        if where is not None:
            self._filtering_index()

        async def search_documents(
            context: RunContextWrapper[Any], query: str
        ) -> list[Passage] | str:
            """Search the documents. Each passage comes with its source, for you to cite.

            Args:
                query: A question or some keywords, complete without the conversation.
            """
            # Checked here, since to `search` None would mean no filter.
            wanted = checked_filter(await resolved(where(context))) if callable(where) else fixed
            found = await self.search(query, limit=limit, where=wanted)
            return found or "Nothing was found. Try other words."

        return function_tool(
            search_documents, name_override=name, description_override=description, idempotent=True
        )

    async def _add(
        self,
        source: str,
        title: str,
        text: str,
        metadata: Metadata,
        known: str | None,
        origin: Origin | None = None,
    ) -> bool:
        await self._check_embedder(to_add=True)
        digest = hashlib.sha256(json_bytes([title, text, self._chunking])).hexdigest()
        if known and (digest_in(known) if origin else known) == digest:
            return False
        passages = await asyncio.to_thread(
            passages_of, encodable(text), source, encodable(title[:200]), *self._chunking
        )
        vectors = await self._embed([f"{one.heading}\n{one.text}".strip() for one in passages])
        put = (
            partial(self._filtering_index().put, metadata=metadata) if metadata else self.index.put
        )
        await put(source, origin.version(digest) if origin else digest, passages, vectors)
        return True

    async def _kept_metadata(self, *, is_needed: bool) -> Mapping[str, Metadata]:
        if is_needed or _can_filter(self.index):
            return await self._filtering_index().metadata()
        return {}

    def _filtering_index(self) -> FilteringIndex:
        if not _can_filter(self.index):
            raise UserError(
                f"{type(self.index).__name__} cannot filter by metadata. Give it a metadata() "
                "method, a metadata= keyword on put, and where= on matching and nearest."
            )
        return cast(FilteringIndex, self.index)

    async def _without_paths(self, passages: list[Passage]) -> list[Passage]:
        """An index may call a file by its absolute path until the file is next added."""
        paths = {one.source for one in passages if os.path.isabs(one.source)}
        versions = await self.index.versions() if paths else {}
        files = {p for p in paths if origin_of(p, versions.get(p, "")) == Origin(None, Path(p))}
        return [
            replace(one, source=Path(one.source).name) if one.source in files else one
            for one in passages
        ]

    async def _check_embedder(self, *, to_add: bool) -> None:
        """Vectors from two embedders cannot be compared, and mixing them would raise no error."""
        if self._fingerprint is None:
            self._fingerprint = (await self._embed([_PROBE]))[0] if self._embedder else []
        ours, kept = self._fingerprint, await self.index.fingerprint()
        if kept is None and to_add:
            kept = await self.index.fingerprint(ours)
        if kept is None or (not kept and not ours):
            return
        if len(kept) != len(ours) or _cosine(kept, ours) < _SAME_EMBEDDER:
            made_with = "no" if not kept else "another" if ours else "an"
            raise UserError(
                f"This index was made with {made_with} embedder. Open it as it was made, or add "
                "the sources to a new index."
            )

    async def _embed(self, texts: list[str]) -> list[Vector]:
        if not self._embedder or not texts:
            return []
        vectors = await self._embedder.embed(texts)
        sizes = {len(vector) for vector in [*vectors, *filter(None, [self._fingerprint])]}
        if len(vectors) != len(texts) or len(sizes) != 1 or 0 in sizes:
            raise ModelBehaviorError("An embedder must give one vector a text, all of one size.")
        return await asyncio.to_thread(lambda: [_unit(vector) for vector in vectors])


def _can_filter(index: Index) -> bool:
    """A keyword must be there by name, since `**options` could swallow a filter."""
    keywords = {"put": "metadata", "matching": "where", "nearest": "where"}
    return callable(getattr(index, "metadata", None)) and all(
        keyword in inspect.signature(getattr(index, method)).parameters
        for method, keyword in keywords.items()
    )


def _source_name(source: str) -> str:
    if not isinstance(source, str) or not source.strip():
        raise UserError(f"A source's name is a str that is not blank, not {source!r:.100}.")
    return encodable(source)


def _check_length(source: str, text: str) -> None:
    if len(text) > MAX_CHARS:
        raise UserError(f"{source} has over {MAX_CHARS:,} characters. Split it up.")


def _unit(vector: Vector) -> Vector:
    if not math.isfinite(length := math.hypot(*vector)):
        raise ModelBehaviorError("The embedder gave a vector with NaN or infinity in it.")
    return [float(number) / (length or 1) for number in vector]


def _cosine(one: Vector, other: Vector) -> float:
    """Of unit vectors. By way of their distance, so that two zero vectors are alike too."""
    return 1 - math.dist(one, other) ** 2 / 2


def _fused(rankings: Sequence[Sequence[Passage]]) -> list[Passage]:
    """Reciprocal rank fusion, which needs no common scale for the rankings' scores."""
    scores: defaultdict[Passage, float] = defaultdict(float)
    for ranking in rankings:
        for rank, passage in enumerate(dict.fromkeys(ranking), 1):
            scores[passage] += 1 / (_RANK_DAMPING + rank)
    return sorted(scores, key=lambda passage: -scores[passage])
