"""Measures retrieval on the Python FAQ: `python measure_retrieval.py FOLDER_OF_ITS_RST_FILES`.

Each answer is a source, with its question taken away. The question is the query, and only its own
answer counts as right.
"""

import asyncio
import re
import sys
from pathlib import Path

from agents.toolkit import Retriever, SQLiteIndex
from agents.triage import OnnxEmbedder

HEADING = re.compile(r"^(\S.*)\n[-=]{4,}\n", re.M)
LABEL = re.compile(r"^\.\. _.*:$", re.M)  # A link's target, which often spells out a question.


class VectorsOnly(SQLiteIndex):
    async def matching(self, query, limit):
        return []


def answers_in(folder):
    for path in sorted(folder.glob("*.rst*")):
        _, *parts = HEADING.split(LABEL.sub("", path.read_text(encoding="utf-8")))
        for heading, body in zip(parts[::2], parts[1::2], strict=True):
            if heading.endswith("?"):
                # Indented, so that a comment in its code is not taken for a Markdown heading.
                yield heading, re.sub(r"(?m)^#", " #", body)


async def main(folder):
    answers = dict(answers_in(folder))
    print(f"{len(answers)} questions\n| Search | First | In the first 5 |")
    for name, retriever in {
        "Keywords": Retriever(),
        "Vectors": Retriever(VectorsOnly(), OnnxEmbedder()),
        "Both": Retriever(embedder=OnnxEmbedder()),
    }.items():
        for question, answer in answers.items():
            await retriever.add_text(answer, source=question)  # A source's name is not searched.
        found = {q: [passage.source for passage in await retriever.search(q)] for q in answers}
        first, five = (sum(q in found[q][:top] for q in found) / len(found) for top in (1, 5))
        print(f"| {name} | {first:.0%} | {five:.0%} |")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
