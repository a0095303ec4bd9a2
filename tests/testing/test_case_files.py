import pytest

from agents import UserError
from agents.testing import Case, read_cases


@pytest.fixture
def read(tmp_path):
    def read(content, name="cases.csv"):
        (tmp_path / name).write_bytes(content.encode())
        return read_cases(tmp_path / name)

    return read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.csv",
            'id,input,contains,path,tools,arguments,owner\n7,"Olá, refund","20, in full",'
            'triage > billing,"look, refund","{""refund"": {""order"": 7}}",qa\n',
        ),
        (
            "a.csv",
            "\ufeffMay's cases\r\n\r\n"
            "Name;Question;Contains;Path;Tools;Arguments;Owner;Tool order;\r\n"
            '7;Olá, refund ;["20, in full"];triage -> billing;look|refund;'
            '{"refund": {"order": 7}};qa;;\r\n;;;\r\n',
        ),
        (
            "a.jsonl",
            '{"name": 7, "input": "Olá, refund", "contains": "20, in full", "path": ["triage", '
            '"billing"], "tools": "look, refund", "arguments": {"refund": {"order": 7}}, '
            '"owner": "qa", "excludes": null}',
        ),
    ],
)
def test_files_as_people_save_them(read, name, content):
    assert read(content, name) == [
        Case(
            "Olá, refund",
            name="7",
            contains="20, in full",
            path=["triage", "billing"],
            tools=["look", "refund"],
            arguments={"refund": {"order": 7}},
            metadata={"owner": "qa"},
        )
    ]


def test_a_history_a_context_and_an_output_that_is_false(read):
    line = (
        '{"input": [{"role": "user", "content": "a  b"}], "expected": false, "context": {"n": 1}}'
    )
    (case,) = read(line, "a.jsonl")
    assert (case.name, case.expected, case.context) == ("a b", False, {"n": 1})
    assert read('input,context\nhi,"{""n"": 1}"')[0].context == {"n": 1}


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("a.csv", "input,contians\nhi,x", "line 2: there is no field 'contians'. Write 'contains'"),
        ("a.csv", "input,tool\nhi,x", "Write 'tools'"),
        ("a.csv", "input,not_contains\nhi,x", "Write 'excludes'"),
        ("a.csv", "input,notContains\nhi,x", "Write 'excludes'"),
        ("a.csv", "input,not_excludes\nhi,x", "Write 'contains'"),
        ("a.csv", "input,unexpected\nhi,x", "'excludes'"),
        ("a.csv", "input,no_matches\nhi,x", "Check it with a scorer"),
        ("a.csv", "input,contains,Contains\nhi,x,y", "contains is given twice"),
        ("a.csv", "input,matches\n,x\nhi,(", "(?s)line 2: input is blank.*line 3: matches is not"),
        ("a.csv", "input,arguments\nhi,order=7", "arguments is not JSON"),
        ("a.csv", "input,contains\nhi,['a']", "straight double quotes"),
        ("a.csv", "input,forbidden_tools\nhi,pay delete", "has 'pay delete', but a tool's name"),
        ("a.csv", "input,expected\n", "has no cases"),
        ("a.csv", "hi,there", 'there is no "input"'),
        (
            "a.jsonl",
            '{"input": "x", "excludes": "a", "excludes": "b"}',
            "'excludes' is given twice",
        ),
        ("a.jsonl", '{"expected": "x"}', 'line 1: there is no "input"'),
        ("a.jsonl", '{"input": 5}', "line 1: The input is a string"),
        ("a.jsonl", '{"input": "x", "arguments": {"order": 7}}', "a tool's name and its arguments"),
        ("a.jsonl", '{"input": "x", "contains": [""]}', "none blank"),
        ("a.jsonl", '{"input": "x", "agent": ["a"]}', "agent must be text"),
    ],
)
def test_errors_name_the_line_and_the_remedy(read, name, content, complaint):
    with pytest.raises(UserError, match=complaint):
        read(content, name)


@pytest.mark.parametrize(
    ("heading", "field"),
    [
        ("expected_agent", "agent"),
        ("Expected Tools", "tools"),
        ("expectedToolCalls", "tools"),
        ("expected_tool_order", "tool_order"),
        ("expected_path", "path"),
        ("expected_args", "arguments"),
        ("expected_answer", "expected"),
        ("expected_error", "raises"),
        ("forbidden", "forbidden_tools"),
        ("must_not_call", "forbidden_tools"),
        ("excluded_tools", "forbidden_tools"),
        ("must_not_contain", "excludes"),
        ("banned_words", "excludes"),
        ("should_include", "contains"),
        ("regex", "matches"),
        ("expcted_agnt", "agent"),
        ("forbiden", "forbidden_tools"),
        ("shoud_not_contian", "excludes"),
        ("criteria", "rubric"),
    ],
)
def test_another_name_for_an_expectation_is_refused(read, heading, field):
    with pytest.raises(UserError, match=f"line 2: there is no field .* Write {field!r}"):
        read(f"input,contains,{heading}\na,b,c")


def test_other_columns_are_metadata(read):
    (case,) = read("input,notes,owner,order,no,category,expected_priority,\na,1,2,3,4,5,6,")
    assert len(case.metadata) == 6
