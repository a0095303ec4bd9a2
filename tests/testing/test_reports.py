import json
from dataclasses import replace
from pathlib import Path

import pytest

from agents import Agent, UserError
from agents.testing import Case, EvalReport, FunctionModel, compare, evaluate
from agents.testing.evals.report import REPORT

FIXTURES = Path(__file__).parents[1] / "fixtures" / "reports"


@pytest.fixture
def report():
    return EvalReport.load(FIXTURES / "v1.json")


def saying(text):
    return Agent(text, model=FunctionModel(lambda request: text))


@pytest.mark.parametrize("version", range(1, REPORT.version + 1))
def test_every_version_loads(version):
    report = EvalReport.load(FIXTURES / f"v{version}.json")
    assert [result.passed for result in report.results] == [True, False, False]
    assert report.results[0].calls[0].arguments == {"order": 7} and report.at.tzinfo
    assert report.cost_usd > 0 and report.scoring_cost_usd > 0


async def test_what_is_saved_loads_the_same(tmp_path):
    report = await evaluate(saying("é \x1b[2J"), [Case("\ud800", expected=float("inf"))])
    report.save(tmp_path / "new" / "a.json")
    assert EvalReport.load(tmp_path / "new" / "a.json") == report
    assert str(report).encode() and "\x1b" not in str(report) and "unknown" in str(report)


def test_it_prints(report):
    timed = [replace(result, seconds=n + 0.5) for n, result in enumerate(report.results)]
    lines = str(replace(report, results=timed)).splitlines()
    assert lines[:4] == [
        "Report   triage",
        "Passed   1 of 3 (33.3%)",
        "Errors   1, counted as failures",
        "Latency  median 1.50 s, 95th percentile 2.50 s",
    ]
    assert "path       1 of 2 (50.0%)" in lines
    assert "    path: expected triage > billing, got triage" in lines


def test_assert_passed(report):
    report.assert_passed(at_least=0.3)
    with pytest.raises(AssertionError, match=r"(?s)33.3% passed.*Failed \(2\)"):
        report.assert_passed()
    with pytest.raises(ValueError, match=r"such as 0\.9"):
        report.assert_passed(90)


async def test_a_comparison_names_what_changed_and_counts_only_shared_cases(tmp_path):
    shared = [Case("worse", contains="a"), Case("better", contains="b")]
    old = [*shared, Case("edited", excludes="x"), Case("gone", contains="a")]
    new = [Case("new", contains="z"), Case("edited", excludes="y"), *shared]
    (await evaluate(saying("a"), old)).save(tmp_path / "a.json")
    comparison = compare(tmp_path / "a.json", await evaluate(saying("b"), new))
    groups = ("regressed", "fixed", "edited", "added", "removed")
    names = [[result.name for result in getattr(comparison, group)] for group in groups]
    assert names == [["worse"], ["better"], ["edited"], ["new"], ["gone"]]
    assert comparison.before.pass_rate == comparison.after.pass_rate == 2 / 3
    with pytest.raises(AssertionError, match=r"Regressed \(1\)\n  worse\n    contains: 'a' is not"):
        comparison.assert_no_regressions()


async def test_any_number_of_reports_are_each_compared_with_the_first():
    cases = [Case(letter, contains=letter) for letter in "abc"]
    first = await evaluate(saying("ab"), cases, name="one")
    second = await evaluate(saying("c"), cases, name="two")
    third = await evaluate(saying("b"), cases[1:], name="three")
    comparison = compare(first, second, third, second)
    # The third lacks "a", which must not hide that the second fails it.
    assert [result.name for result in comparison.regressed] == ["a", "b"]
    assert [[r.name for r in report.results] for report in comparison.reports] == [["b", "c"]] * 4
    printed = str(comparison)
    labels, names, passed, *_ = printed.splitlines()
    assert labels.split() == ["#1", "#2", "Change", "#3", "Change", "#4", "Change"]
    assert names.split() == ["Report", "one", "two", "three", "two"]
    assert passed.count("1 of 2") == 4
    assert "Regressed in #2 (2)" in printed and "Regressed in #3" not in printed
    assert "Removed in #3, and left out of the figures (1)\n  a" in printed


def test_what_cannot_be_compared(report):
    with pytest.raises(UserError, match="two reports or more"):
        compare(report)
    with pytest.raises(UserError, match=r"compare\(\*reports\)"):
        compare([report, report])


async def test_a_comparison_of_cost_and_latency(report):
    dearer = [replace(r, cost_usd=r.cost_usd * 2, seconds=r.seconds / 2) for r in report.results]
    comparison = compare(report, replace(report, results=dearer))
    comparison.assert_no_regressions()
    changes = {line.split()[0]: line.split()[-1] for line in str(comparison).splitlines() if line}
    assert (changes["Cost"], changes["Median"], changes["95th"]) == ("+100%", "-50%", "-50%")
    with pytest.raises(UserError, match="no case in common"):
        compare(report, await evaluate(saying("a"), [Case("other", expected="a")]))


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        (lambda data: json.dumps(data)[:50], "not JSON"),
        (lambda data: "[]", "not a file of type agents-eval-report"),
        (lambda data: json.dumps(data | {"version": 99}), "version 99.*Upgrade"),
        (lambda data: json.dumps(data | {"results": []}), "no cases"),
        (lambda data: json.dumps(data | {"results": [{}]}), r"results\.0\.name is damaged"),
    ],
)
def test_a_bad_file_is_refused(edit, complaint, tmp_path):
    (tmp_path / "a").write_text(edit(json.loads((FIXTURES / "v1.json").read_text())))
    with pytest.raises(UserError, match=complaint):
        EvalReport.load(tmp_path / "a")


def test_a_failed_save_leaves_nothing_behind(report, tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(UserError, match="Cannot write"):
        report.save(tmp_path / "folder")
    assert [each.name for each in tmp_path.iterdir()] == ["folder"]
