import pytest

from agents._core.data_urls import data_url


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("data:image/png;base64,AA\nAA", ("image/png", [], True, "AA\nAA")),
        ("data:text/csv;charset=utf-8;BASE64,AAAA", ("text/csv", ["charset=utf-8"], True, "AAAA")),
        ("data:video/webm;codecs=a,b;base64,AAAA", ("video/webm", ["codecs=a,b"], True, "AAAA")),
        ("data:text/html,<a data:;base64,AA>", ("text/html", [], False, "<a data:;base64,AA>")),
        ("data:,a%2Cb,c", ("", [], False, "a%2Cb,c")),
        ("data:", ("", [], False, "")),
        ("https://files.example/data:;base64,AAAA", None),
        ("AAAA", None),
    ],
)
def test_its_parts(text, parts):
    assert data_url(text) == parts
