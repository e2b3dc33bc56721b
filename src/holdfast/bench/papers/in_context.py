"""Few-shot prompts in the shape of the IMC supplement's: draw them, ask the model, and score it."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from holdfast.base.groups import MISSING, Codes, combine, count
from holdfast.base.progress import Progress, show_progress
from holdfast.base.seeds import generator
from holdfast.bench.datasets import DATASETS
from holdfast.bench.datasets.causes import Examples
from holdfast.bench.datasets.synthetic_nlp import feature_lists
from holdfast.bench.folder import CONSTANT, LINEAR_RIVAL
from holdfast.bench.papers.endpoint import Endpoint, Messages
from holdfast.bench.problem import cause_figures, draw_problem
from holdfast.bench.table import FIGURES, mean_and_error
from holdfast.errors import HoldfastError, one_of, warn

# Some servers put the opening tag in the prompt, and a reply may be cut before the closing one.
_THINKING = re.compile(r"\A.*</think>|<think>.*", re.DOTALL)

TEXT_DATASETS = ("synthetic-nlp", "hatexplain")


def few_shot(shots: Sequence[tuple[str, str]], text: str, classes: Sequence[str]) -> Messages:
    """The query comes last, so that a server can reuse its work on all that goes before."""
    examples = "\n".join(f"prompt: {shot}\nlabel: {label}" for shot, label in shots)
    answers = " or ".join(f'"label: {name}"' for name in classes)
    request = (
        f"Learn from these examples. Each has a prompt and its correct label.\n\n{examples}\n\n"
        f"Now give the label of one more prompt. Reply with nothing but {answers}.\n\n"
        f"prompt: {text}\nlabel:"
    )
    return [
        {"role": "system", "content": "You classify texts."},
        {"role": "user", "content": request},
    ]


def parse_reply(reply: str, classes: Sequence[str]) -> int:
    """The class that is the whole first line, or that first follows "label:". Else MISSING.

    A mere mention is not enough: a refusal may well contain the word "offensive".
    """
    # "hate speech" and "Class_0" are read too.
    names = "|".join("(" + "[ _-]?".join(map(re.escape, name)) + ")" for name in classes)
    reply = _THINKING.sub("", reply)
    found = re.match(rf"\W*(?:{names})[^\w\n]*(?:\n|\Z)", reply, re.IGNORECASE) or re.search(
        rf"\blabel(?:[^\w\n]*[:=]| is\b)\W*(?:{names})\b(?![^\w\n]*\bor\b)", reply, re.IGNORECASE
    )
    return found.lastindex - 1 if found and found.lastindex else MISSING


@dataclass(frozen=True)
class Plan:
    shots: int
    rows: int
    seeds: int
    single_cause: float | None
    data: Path | None


class Quiz(NamedTuple):
    dataset: str
    seed: int
    shots: Examples
    queries: Examples


def run_in_context(
    datasets: Sequence[str], plan: Plan, endpoint: Endpoint, workers: int
) -> list[dict[str, Any]]:
    """For each dataset, a row for the constant, for the linear rival and for the model."""
    names = dict.fromkeys(one_of(name, TEXT_DATASETS, "text dataset") for name in datasets)
    quizzes = [[draw_quiz(name, seed, plan) for seed in range(plan.seeds)] for name in names]
    total, rows = sum(len(quiz.queries.y) for seeds in quizzes for quiz in seeds), []
    with show_progress(verbose=True, title="Asking") as progress:
        for seeds in quizzes:
            asked = [_ask(quiz, endpoint, workers, lambda _: progress(1 / total)) for quiz in seeds]
            rows.append(_row(CONSTANT, seeds, [_constant(quiz) for quiz in seeds]))
            rows.append(_row(LINEAR_RIVAL, seeds, [_linear(quiz) for quiz in seeds]))
            rows.append(_row(endpoint.model, seeds, asked))
    if unparsable := sum(row["unparsable"] for row in rows):
        warn(
            f"{unparsable} of {total} replies named no label, and count as wrong. They are in "
            f"{endpoint.folder}."
        )
    return rows


def draw_quiz(name: str, seed: int, plan: Plan) -> Quiz:
    """Shots are training rows of even classes. Queries are test rows of even subgroups."""
    problem, rng = (
        draw_problem(name, seed, None, plan.data, plan.single_cause),
        generator(seed, "quiz"),
    )
    train, test = (
        Examples(r.inputs, r.y, np.asarray(r.causes)) for r in (problem.train, problem.test)
    )
    train, dataset = train.take(~problem.train_held_out), problem.dataset
    subgroups = len(dataset.classes) * len(dataset.causes)
    if not len(dataset.classes) <= plan.shots <= len(train.y) or plan.rows < subgroups:
        raise HoldfastError(
            f"On {name}, --shots must be from {len(dataset.classes)} to {len(train.y)}, and --rows "
            f"at least {subgroups}."
        )
    shots = train.take(rng.permutation(_in_turn(train.y, rng)[: plan.shots]))
    if name == "synthetic-nlp":
        # A word that no shot has could only be guessed.
        listed = {w for part in feature_lists(generator(seed, name)).causes for w in part.flat}
        shown = listed & {word for text in shots.inputs for word in text.split()}
        test = test.take(np.array([not shown.isdisjoint(text.split()) for text in test.inputs]))
    subgroup = combine([test.y, test.causes.argmax(axis=1)], len(test.y))
    if count(subgroup) < subgroups:
        raise HoldfastError(
            f"On {name} with seed {seed}, some class and cause has no test row that "
            f"{plan.shots} shots could teach. Raise --shots."
        )
    even = subgroups * np.bincount(subgroup).min()
    return Quiz(name, seed, shots, test.take(_in_turn(subgroup, rng)[: min(plan.rows, even)]))


def _in_turn(codes: Codes, rng: np.random.Generator) -> Codes:
    """The rows at random, but with one of each code before any has a second."""
    turn = np.empty(len(codes), dtype=np.int64)
    for code in np.unique(codes):
        turn[codes == code] = rng.permutation((codes == code).sum())
    return np.lexsort((codes, turn))


def _ask(quiz: Quiz, endpoint: Endpoint, workers: int, progress: Progress) -> Codes:
    classes = DATASETS[quiz.dataset].classes
    shots = [(text, classes[y]) for text, y in zip(quiz.shots.inputs, quiz.shots.y, strict=True)]

    def answer(text: str, y: int) -> int:
        notes = {"dataset": quiz.dataset, "seed": quiz.seed, "text": text, "label": classes[y]}
        reply = endpoint.reply(few_shot(shots, text, classes), notes)
        progress(1)
        return parse_reply(reply, classes)

    pool = ThreadPoolExecutor(workers)
    try:
        return np.array(list(pool.map(answer, quiz.queries.inputs, quiz.queries.y)))
    finally:
        pool.shutdown(cancel_futures=True)


def _constant(quiz: Quiz) -> Codes:
    return np.full(len(quiz.queries.y), np.bincount(quiz.shots.y).argmax())


def _linear(quiz: Quiz) -> Codes:
    """Logistic regression that has only the shots to learn from."""
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(class_weight="balanced"))
    return model.fit(quiz.shots.inputs, quiz.shots.y).predict(quiz.queries.inputs)


def _row(name: str, quizzes: Sequence[Quiz], predictions: Sequence[Codes]) -> dict[str, Any]:
    figures = []
    for quiz, predicted in zip(quizzes, predictions, strict=True):
        _, y, causes = quiz.queries
        correct = predicted == y
        worst = min(correct[y == label].mean() for label in np.unique(y))
        by_cause = cause_figures(DATASETS[quiz.dataset], y, predicted, causes)
        figures.append([float(correct.mean()), float(worst), *by_cause])
    row: dict[str, Any] = {"dataset": quizzes[0].dataset, "model": name}
    for figure, values in zip(FIGURES, zip(*figures, strict=True), strict=True):
        row[figure], row[f"{figure}_se"] = mean_and_error(values)
    return row | {
        "unparsable": int(sum((predicted == MISSING).sum() for predicted in predictions)),
        "rows": sum(map(len, predictions)),
        "shots": len(quizzes[0].shots.y),
        "seeds": len(quizzes),
    }
