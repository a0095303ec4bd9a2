"""Saves a user's message as a test. The browser has no say in where on the server it goes."""

from __future__ import annotations

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nicegui import ui

from agents._core.unicode import encodable
from agents._core.util import Json
from agents.conversation import Conversation
from agents.exceptions import UserError
from agents.studio import widgets as w
from agents.studio.form import Form, listed
from agents.studio.state import Studio
from agents.testing import Case, save_case

_DOWNLOAD = "case.jsonl"
_ABOUT = "Say what should have happened. The test starts where things stood before this message."


def ask_for_case(form: Form, studio: Studio, chat: Conversation[Any], at: str, said: str) -> None:
    agents = ["", *sorted(studio.host.agent_names())]

    async def save() -> str:
        expected: Json = {
            "agent": agents[agent.value],
            "tools": listed(tools, ","),
            "forbidden_tools": listed(forbidden, ","),
            "contains": listed(contains, "\n"),
            "excludes": listed(excludes, "\n"),
            "rubric": encodable(rubric.value or "").strip(),
        }
        if not any(expected.values()):
            raise UserError("Fill in at least one expectation, or the test could never fail.")
        title = encodable(name.value or "").strip()
        case = await Case.from_conversation(chat, at, name=title, **expected)
        where = await _deliver(studio, case)
        return f"{where} It holds what the user said, so read it before you share it."

    with form.asking("Save as a test", said, "Save" if studio.cases else "Download", save):
        w.text(_ABOUT, "muted small")
        labels = {n: encodable(each or "Any agent") for n, each in enumerate(agents)}
        agent = ui.select(labels, value=0, label="Ends with").props("outlined dense")
        agent.classes("field")
        tools = form.field("Calls", "Tools, with commas between them")
        forbidden = form.field("Does not call", "Tools, with commas between them")
        contains = form.field("Says", "One phrase on each line", lines=True)
        excludes = form.field("Does not say", "One phrase on each line", lines=True)
        rubric = form.field("A judge finds that", "It promises only what it has done", lines=True)
        name = form.field("Name of the test", "The message itself")


async def _deliver(studio: Studio, case: Case) -> str:
    if studio.cases:
        async with studio.saving:  # It reads the whole file before it adds a line.
            await asyncio.to_thread(save_case, case, studio.cases)
        return f"Saved in {studio.cases.name}."
    with TemporaryDirectory() as folder:
        save_case(case, file := Path(folder, _DOWNLOAD))
        ui.download.content(file.read_bytes(), _DOWNLOAD, "application/jsonl")
    return f"Downloaded as {_DOWNLOAD}."
