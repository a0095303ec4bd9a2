import pytest

from agents.exceptions import UserError
from agents.triage.labelled import read_labelled


@pytest.fixture
def read(tmp_path):
    def read(content, name="requests.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_labelled(path, ["billing", "Tech Support"], "none")

    return read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'text,agent\n"Olá, refund",billing\nhi,none\n'),
        ("a.csv", '\ufefftext,agent\r\n\r\n"Olá, refund",billing\r\n,\r\nhi,none'),
        ("a.csv", "Export of May\n\nid;Label;Request\n1;Billing ;Olá, refund\n2;NONE;hi\n"),
        ("a.csv", 'text, agent\n"Olá, refund", "billing",\ntext, agent\nhi, none\n'),
        ("a.tsv", "text\tagent\rOlá, refund\tbilling\rhi\tnone\r"),
        (
            "a.JSONL",
            '\ufeff{"text": "Olá, refund", "agent":"billing"}\r\n\r\n{"agent":null, "text": "hi"}',
        ),
    ],
)
def test_files_as_people_save_them(read, name, content):
    assert read(content, name) == [("Olá, refund", "billing"), ("hi", None)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "text,intent\nrefund,billing"),
        ("a.csv", "Question;Category\nrefund;Billing"),
        ("a.csv", "User Message,Expected-Agent\nrefund,billing"),
        ("a.csv", "instruction,category,intent\nrefund,BILLING,get_refund"),
        ("a.csv", "utterance,category,intent\nrefund,money,billing"),
        ("a.jsonl", '{"text": "refund", "label": 3, "label_text": "billing"}'),
    ],
)
def test_the_usual_headings(read, name, content):
    assert read(content, name) == [("refund", "billing")]


def test_line_separators_inside_json_text(read):
    assert read('{"text": "a\u2028b", "agent": "none"}', "a.jsonl") == [("a\u2028b", None)]


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("a.csv", 'text,agent\n"two\nlines",billing\nx,biling', "line 4.*Did you mean 'billing'"),
        ("a.csv", "text,agent\nx,tech_support", "Did you mean 'Tech Support'"),
        ("a.csv", "text,agent\nx,\ny", "(?s)line 2: the label is blank.*line 3.*'none' for no"),
        ("a.csv", "text,agent\n,billing", "line 2: the request must be text"),
        ("a.csv", "text,agent\nwell, hello,billing", "line 2: there are 3 cells"),
        ("a.csv", 'text,agent\n"open,billing\nx,billing', "line 2.*Close each quoted cell"),
        ("a.csv", "refund,billing", """no "text" and no "agent", only 'refund', 'billing'"""),
        ("a.csv", "", "only nothing"),
        ("a.csv", "May\n\ntext;kind\nx;y", 'line 3: there is no "agent", only .*intent, category'),
        ("a.csv", "text,intent,team\nx,billing,none", "line 2: intent and team name different"),
        ("a.csv", "text,agent,team\nx,none,none\ny,biling,billing", "line 3.*Did you mean"),
        ("a.csv", "text,agent\n", "no labelled requests"),
        ("a.csv", "text,agent\n" + "x,y\n" * 25, "And 15 more"),
        ("a.csv", "text,agent\nOlá,billing".encode("cp1252"), "line 2: this is not UTF-8"),
        ("a.jsonl", '\n{"text": "x"', "line 2: this is not JSON"),
        ("a.jsonl", '{"text": "x"}', 'line 1: there is no "agent"'),
        ("a.jsonl", '["x", "billing"]', "line 1.*one object"),
        ("a.jsonl", '{"text": 5, "agent": "billing"}', "must be text"),
        ("a.jsonl", '{"text": "x", "agent": ["billing"]}', "Did you mean 'billing'"),
    ],
)
def test_errors_name_the_line_and_the_remedy(read, name, content, complaint):
    with pytest.raises(UserError, match=complaint):
        read(content, name)


def test_a_missing_file(tmp_path):
    with pytest.raises(UserError, match=r"Cannot read .*gone\.csv"):
        read_labelled(tmp_path / "gone.csv", ["billing"], "none")


def test_pairs_and_another_label_for_no_agent():
    assert read_labelled([("a", "oos"), ("b", "none")], ["none"], "oos") == [
        ("a", None),
        ("b", "none"),
    ]
    with pytest.raises(UserError, match="Request 1 must be"):
        read_labelled(["ab"], ["b"], "none")
