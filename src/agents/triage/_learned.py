"""The fit to a team's examples and to the lessons of its traffic, with nobody as a last target."""

from __future__ import annotations

import math
import re
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from agents._core.scripts import INDIC, UNSPACED
from agents.triage._calibration import NEAR_RIVALS, Calibration, calibrated
from agents.triage._ridge import RIDGE, Array, Numbers, Ridge, leads
from agents.triage.embedding import UNRELATED, Targets, labelled_texts
from agents.triage.lessons import Lesson

# Traffic is enough to learn which words tell agents apart where meaning alone does not. Likeness
# falls by e^-2 to unrelated meaning, and by a further e^-0.5 to no word in common.
_MEANING_DECAY, _WORD_DECAY = 2.0, 0.5
_WORD = re.compile(rf"[{UNSPACED}]|(?:(?![{UNSPACED}])[\w{INDIC}])+")
_WORD_SLOTS = 1024
# A person's correction counts as this many of the fallback's answers.
_CORRECTION = 10.0
# The examples' own threshold gives way to the traffic's over this many lessons.
_SETTLED = 200
# With no threshold from the examples, nothing is sure until there are this many.
_FEWEST = 30
# A lesson counts half as much for the threshold once this many have come after it.
_HALF_LIFE = 1_000
# The mistakes that it is sure of go unlabelled, so however clean the lessons look, the threshold
# comes down only as they grow in number, from the first of these to the second.
_FIRST_LEAD, _LEAST_LEAD = 0.3, 0.1
# The share of the threshold that a lead must keep without the user who did most for it.
_BACKING = 0.25
_NEIGHBOURS = 12
# The voice of examples, corrections, and what several users have said word for word.
_TRUSTED, _SEVERAL = 0, "several"


class Learned:
    """`lessons` are the oldest first, and `vectors` has one for each of their texts."""

    def __init__(
        self,
        examples: Ridge,
        targets: Targets,
        lessons: Sequence[Lesson],
        vectors: Mapping[str, Array],
    ) -> None:
        names = [target.name for target in targets]
        lessons = _merged(_applicable(examples, names, lessons, vectors))
        first, self._examples = len(examples.vectors), examples
        self._vectors = np.array([*examples.vectors, *(vectors[each.text] for each in lessons)])
        texts = [text for text, _, _ in labelled_texts(targets)] + [each.text for each in lessons]
        self._words = _words(texts)
        column = {name: number for number, name in enumerate([*names, None])}
        labels = np.array([*examples.owners, *(column[each.agent] for each in lessons)])
        users: dict[str | None, int] = {None: _TRUSTED, _SEVERAL: _TRUSTED}
        voices = [users.setdefault(each.voice, len(users)) for each in lessons]
        self._voices = np.array([_TRUSTED] * first + voices)
        groups = _rows_by_user(self._voices)
        overruled = {
            row: column[each.overruled]
            for row, each in enumerate(lessons, first)
            if each.overruled and each.overruled in column
        }

        kernel = self._likeness(self._vectors, self._words)
        weights = np.array([1.0] * first + [1.0 if each.voice else _CORRECTION for each in lessons])
        outdated = _outdated(kernel, labels, self._voices, overruled)
        outdated = outdated[weights[outdated] < _CORRECTION]
        for rows in groups:
            # However often a user says much the same, it counts as once.
            weights[rows] /= (kernel[np.ix_(rows, rows)] ** 2).sum(axis=1).clip(1)
        weights[outdated] = 1e-3
        kernel[np.diag_indices_from(kernel)] += RIDGE / weights
        inverse = np.linalg.inv(kernel)
        wanted = np.eye(len(column))[labels]
        self._weights = inverse @ wanted
        self._inverse = inverse.astype(np.float32)
        # By how much each label would be missed if its user had never been heard.
        self._missed = self._weights / np.diag(inverse)[:, None]
        for rows in groups:
            self._missed[rows] = np.linalg.solve(inverse[np.ix_(rows, rows)], self._weights[rows])

        by_chance = self._likeness(examples.unrelated, _words(UNRELATED)) @ self._weights
        self.floor = float(np.quantile(by_chance[:, :-1].max(axis=1), 0.9))
        evidence = _evidence(self._voices, groups)
        evidence[outdated] = 0
        self.calibration = _calibration(
            examples, lessons, (wanted - self._missed)[first:], labels[first:], evidence[first:]
        )
        self.threshold = _settling(
            examples.wary_threshold, self.calibration.threshold, evidence[first:].sum()
        )

    def scores(self, text: str, vector: Array) -> tuple[Array, bool]:
        """One for each agent and then for nobody, and whether the best rests on a single user."""
        likeness = self._likeness(vector[None], _words([text]))[0]
        scores = likeness @ self._weights
        best = int(scores.argmax())
        pull = np.bincount(self._voices, likeness * self._weights[:, best])
        pull[_TRUSTED] = 0
        if pull.max() <= 0:
            return scores, False
        rows = np.flatnonzero(self._voices == pull.argmax())
        without = scores - (self._inverse[rows] @ likeness) @ self._missed[rows]
        if _speaks_for(best, without, self.floor, _BACKING * self.threshold):
            return scores, False
        # Nor has a user steered anything by bearing out the examples.
        alone = self._examples.scores(vector[None])[0]
        is_borne_out = _speaks_for(best, alone, self._examples.floor, _LEAST_LEAD)
        return scores, not is_borne_out or int(without.argmax()) == len(alone)

    def _likeness(self, vectors: Array, words: Array) -> Array:
        used = np.flatnonzero(words.any(axis=1))
        exponent: Array = vectors @ self._vectors.T - 1
        exponent *= _MEANING_DECAY / self._examples.reach
        exponent += _WORD_DECAY * (words[used].T @ self._words[used] - 1)
        return np.exp(exponent, out=exponent)


def _speaks_for(target: int, scores: Array, floor: float, lead: float) -> bool:
    is_best = scores.argmax() == target and scores[target] > floor
    return bool(is_best and leads(scores[None])[0] >= lead)


def _words(texts: Sequence[str]) -> Array:
    """A column of length 1 for each text, with its words hashed to rows."""
    words = np.zeros((_WORD_SLOTS, len(texts)))
    for column, text in enumerate(texts):
        for word in set(_WORD.findall(text.casefold())) or {text}:
            code = zlib.crc32(word.encode(errors="replace"))
            words[code % _WORD_SLOTS, column] += 1 if code >> 31 else -1
    units: Array = words / np.linalg.norm(words, axis=0).clip(1)
    return units


def _applicable(
    examples: Ridge, names: Sequence[str], lessons: Sequence[Lesson], vectors: Mapping[str, Array]
) -> list[Lesson]:
    """What holds for these agents, of lessons that may have been learned among others."""
    team, kept = set(names), []
    for lesson in lessons:
        offered = set(lesson.offered)
        if offered and 2 * len(team & offered) < min(len(team), len(offered)):
            continue  # It is another triage's.
        if new := (team - offered if offered else None):
            scores = examples.scores(vectors[lesson.text][None])[0]
            if names[scores.argmax()] in new and scores.max() > examples.floor:
                continue  # The fallback might have chosen the new agent.
        if lesson.agent is None or lesson.agent in team:
            kept.append(lesson)
        elif offered and not new:
            kept.append(replace(lesson, agent=None))  # Its agent is disabled or gone.
    return kept


def _merged(lessons: Sequence[Lesson]) -> list[Lesson]:
    """One for each text and agent. Copies would vouch for each other when one is left out."""
    corrected = {each.text.casefold(): each for each in lessons if each.voice is None}
    merged: dict[tuple[str, str | None], Lesson] = {}
    for lesson in lessons:
        text = lesson.text.casefold()
        if corrected.get(text, lesson) is not lesson:
            continue
        earlier = merged.pop((text, lesson.agent), lesson)
        is_shared = earlier.voice != lesson.voice
        merged[text, lesson.agent] = replace(lesson, voice=_SEVERAL) if is_shared else lesson
    return list(merged.values())


def _rows_by_user(voices: Numbers) -> list[list[int]]:
    """For those who have several."""
    rows = defaultdict(list)
    for row, voice in enumerate(voices.tolist()):
        rows[voice].append(row)
    return [each for voice, each in rows.items() if voice != _TRUSTED and len(each) > 1]


def _outdated(
    kernel: Array, labels: Numbers, voices: Numbers, overruled: Mapping[int, int]
) -> Numbers:
    """The rows on a subject that has moved to another agent.

    An audit has found that it has, several users bear that out, and none nearby has said the old
    thing since.
    """
    found = []
    for row in np.flatnonzero(np.isin(labels, list(overruled.values()))):
        near = np.sort(np.argsort(-kernel[row])[:_NEIGHBOURS])
        same = near[labels[near] == labels[row]]
        since = near[near > same.max(initial=row)]
        for audit in (each for each in since.tolist() if overruled.get(each) == labels[row]):
            agreeing = near[labels[near] == labels[audit]]
            newer, older = agreeing[agreeing >= since[0]], agreeing[agreeing < since[0]]
            was_mixed = (kernel[row, older] > np.median(kernel[row, newer])).any()
            if len(set(voices[newer])) > 1 and not was_mixed:
                found.append(row)
                break
    return np.array(found, dtype=np.intp)


def _evidence(voices: Numbers, groups: Sequence[Sequence[int]]) -> Array:
    """How much each row counts for the threshold. No user counts for more than a few others."""
    evidence = np.ones(len(voices))
    if groups:
        counts = np.unique(voices[voices != _TRUSTED], return_counts=True)[1]
        most = 3 * np.quantile(counts, 0.5, method="lower") if len(counts) > 1 else 3
        for rows in groups:
            evidence[rows] = min(1, most / len(rows))
    return evidence


def _calibration(
    examples: Ridge, lessons: Sequence[Lesson], scores: Array, labels: Numbers, evidence: Array
) -> Calibration:
    """`scores` are each lesson's without its user."""
    nobody, rows = scores.shape[1] - 1, np.arange(len(labels))
    best = scores.argmax(axis=1)
    place = (scores[:, :nobody] > scores[rows, labels][:, None]).sum(axis=1)
    # Corrections are not a sample of the traffic: people report only the mistakes.
    is_sample = np.array([bool(each.voice and each.stands_for) for each in lessons], dtype=bool)
    evidence = evidence * is_sample * (best != nobody) * 0.5 ** (rows[::-1] / _HALF_LIFE)
    return calibrated(
        leads(scores),
        best != labels,
        (labels == nobody) | (place <= NEAR_RIVALS),
        evidence=evidence,
        traffic=evidence * np.array([each.stands_for for each in lessons]),
        targets=nobody,
        budget=examples.max_misroutes,
        presumed=examples.wary_threshold,
    )


def _settling(at_first: float, shown: float, lessons: float) -> float:
    shown = max(shown, _FIRST_LEAD / math.sqrt(1 + lessons / _SETTLED), _LEAST_LEAD)
    if lessons >= (_FEWEST if math.isinf(at_first) else _SETTLED):
        return shown
    share = float(lessons) / _SETTLED
    return (1 - share) * at_first + share * min(shown, 1)
