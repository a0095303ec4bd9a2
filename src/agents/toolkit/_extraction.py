"""Takes the text out of HTML, PDF and what a server sends as text."""

from __future__ import annotations

import io
import warnings

from agents._core.util import needs_extra

with needs_extra("web"), warnings.catch_warnings():
    warnings.filterwarnings("ignore", "SOCKS support")  # For its own downloads, which are unused.
    import pypdf
    import trafilatura
    from w3lib.encoding import html_to_unicode


def decoded(data: bytes, content_type: str | None = None) -> str:
    """The text as a browser would show it."""
    return html_to_unicode(content_type, data)[1]


def from_html(html: str, url: str | None, links: bool) -> tuple[str, str]:
    """The title, and the main content as Markdown."""
    # The extractor turns away a fragment, which a browser would show.
    tree = trafilatura.load_html(html if "<html" in html.lower() else f"<html>{html}")
    if tree is None:
        return "", ""
    title = " ".join(str(tree.xpath("string(//title[not(ancestor::svg)])")).split())
    text = trafilatura.extract(
        tree, url=url, output_format="markdown", include_links=links, favor_recall=True
    )
    return title, text or ""


def from_pdf(data: bytes, max_chars: int) -> tuple[str, str]:
    """The title, and the text under a heading for each page. ValueError if it cannot be read."""
    pages, length = [], 0
    try:
        reader = pypdf.PdfReader(io.BytesIO(data))
        for number, page in enumerate(reader.pages, 1):
            if text := page.extract_text().strip():
                pages.append(f"# Page {number}\n\n{text}")
            if (length := length + len(text)) > max_chars:
                raise ValueError(f"it has over {max_chars:,} characters")
        title = reader.metadata.title if reader.metadata else None
    except Exception as error:  # A damaged file can raise almost anything.
        raise ValueError(f"the PDF cannot be read ({error})") from error
    return str(title or ""), "\n\n".join(pages)
