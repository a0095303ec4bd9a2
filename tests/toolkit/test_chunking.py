from hypothesis import given, settings
from hypothesis import strategies as st

from agents.toolkit.chunking import passages_of


def cut(text, size=100, overlap=0, title=""):
    return [(one.heading, one.text) for one in passages_of(text, "s", title, size, overlap)]


def test_headings_label_passages_except_in_code():
    code = "```sh\n# a comment\n```"
    text = f"Intro\n# A\n## B ##\n{code}\n### C#\nDeep\n## Alone\n# D\n#hashtag"
    assert cut(text) == [
        ("", "Intro"),
        ("A > B", code),
        ("A > B > C#", "Deep"),
        ("A > Alone", "Alone"),
        ("D", "#hashtag"),
    ]
    assert cut("# A\n## B\nText", title="A") == [("A > B", "Text")]


def test_cuts_fall_between_paragraphs_then_sentences():
    assert [text for _, text in cut("One two three.\n\nFour. Five six.", 24)] == [
        "One two three.",
        "Four. Five six.",
    ]
    assert [text for _, text in cut("Aa bb cc dd. Ee ff. Gg hh ii jj.", 24, 10)] == [
        "Aa bb cc dd. Ee ff.",
        "Ee ff. Gg hh ii jj.",
    ]


@settings(deadline=None)
@given(st.text("ab .\n\r。", max_size=300), st.integers(2, 60), st.data())
def test_nothing_is_lost_and_nothing_is_too_long(text, size, data):
    def letters(pieces):
        return "".join("".join(pieces).split())

    assert letters(piece for _, piece in cut(text, size)) == letters([text])
    overlapping = [piece for _, piece in cut(text, size, data.draw(st.integers(0, size // 2 - 1)))]
    assert all(0 < len(piece) <= size for piece in overlapping)
    remaining = iter(letters(overlapping))
    assert all(letter in remaining for letter in letters([text]))
