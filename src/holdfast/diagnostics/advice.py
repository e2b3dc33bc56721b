"""An audit in words and as JSON, with the questions that the data cannot answer."""

import shlex
import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from tabulate import tabulate

from holdfast.data.independence import Evidence
from holdfast.diagnostics.audit import Audit, ColumnTie, beyond_chance
from holdfast.diagnostics.words import WordTie
from holdfast.tables.inputs import as_names
from holdfast.tables.kinds import describe_kinds

_COLUMNS_SHOWN, _GROUPS_SHOWN, _ENVIRONMENTS_SHOWN = 12, 24, 4
_WIDTH = 96


def questions(attribute: str, label: str) -> dict[str, str]:
    """The first that gets a yes gives the shift type."""
    return {
        "rater": f"Does {attribute} say who or what recorded {label}, such as an inspector or a "
        "lab, of which some are stricter than others?",
        "causal": f"If a row's {label} were changed, would its {attribute} change as a result?",
        "selected": f"Did the chance of a row being collected depend on {attribute} and {label} "
        "together?",
        "confounded": f"Are the true causes of {label} spread alike over the values of "
        f"{attribute}, so that only something beside them links the two?",
    }


def _if_no_answer_fits(attribute: str, label: str) -> str:
    return (
        f"If all are no, the groups differ in the true causes of {label}, as those of race, sex or "
        "age often do. No constraint holds then. For the best ranking, leave it out with --drop "
        f"and check each group with evaluate --by {attribute}. For even errors across the groups, "
        "make it confounded and add --metric worst-group."
    )


def _declarations(audit: Audit) -> dict[str, Sequence[str]]:
    """A tied attribute gets TYPE, which `fit` refuses. Nothing is guessed."""
    found = defaultdict(list)
    for suspect in audit.suspects:
        found[suspect.kind].append(suspect.column)
    # Of several that look alike, the user has to choose.
    subject, time = (found[kind] if len(found[kind]) == 1 else [] for kind in ("subject", "time"))
    return {
        "shift": [f"{name}={_shift(audit, name) or 'TYPE'}" for name in audit.attributes],
        "env": as_names(audit.env),
        "subject": as_names(audit.roles.subject) or subject,
        "time": as_names(audit.roles.time) or time,
        "text": audit.roles.text,
        "image": [*audit.roles.image, *audit.paths],
        "drop": [*audit.roles.drop, *found["identifier"]],
    }


def fit_command(audit: Audit, data: str, options: Sequence[str]) -> str:
    words = ["holdfast", "fit", data, "--label", audit.label]
    words += ["--task", "regression"] * audit.regression
    for option, names in _declarations(audit).items():
        words += [word for name in names for word in (f"--{option}", name)]
    return shlex.join([*words, *options, "--out", "model"])


def estimator_call(audit: Audit, options: Mapping[str, object]) -> str:
    """The same for Python."""
    declared = _declarations(audit)
    arguments: dict[str, object] = {
        "shifts": dict(own.rsplit("=", 1) for own in declared.pop("shift"))
    }
    arguments |= {name: own[0] if len(own) == 1 else [*own] for name, own in declared.items()}
    listed = ", ".join(f"{name}={own!r}" for name, own in {**arguments, **options}.items() if own)
    return f"Invariant{'Regressor' if audit.regression else 'Classifier'}({listed})"


def as_json(audit: Audit, command: str) -> dict[str, Any]:
    keys = audit.groups.index.to_frame().to_dict("records")
    return {
        "rows": audit.rows,
        "column_types": audit.kinds,
        "columns": [
            {
                "column": c.column,
                "tied": beyond_chance(c.tie),
                "tie": c.tie.strength,
                "tie_p_value": c.tie.p_value,
                "changes": beyond_chance(c.change),
                "change": c.change and c.change.strength,
                "change_p_value": c.change and c.change.p_value,
                "agreement": c.agreement,
                "changes_over_time": beyond_chance(c.over_time),
                "change_over_time": c.over_time and c.over_time.strength,
            }
            for c in audit.columns
        ],
        "words": [
            {"class" if key == "label" else key: value for key, value in tie._asdict().items()}
            for tie in audit.words
        ],
        "attributes": [
            {
                "attribute": name,
                "tied": audit.is_tied(name),
                "shift": _shift(audit, name),
                "questions": {} if _shift(audit, name) else questions(name, audit.label),
                "predictability": told and told.accuracy,
                "chance": told and told.chance,
            }
            for name, told in audit.attributes.items()
        ],
        "groups": [
            {"group": {k: None if pd.isna(v) else v for k, v in key.items()}, "rows": rows}
            for key, rows in zip(keys, audit.groups, strict=True)
        ],
        "empty_cells": audit.empty_cells,
        "suspects": [suspect._asdict() for suspect in audit.suspects],
        "command": command,
    }


def as_text(audit: Audit, command: str) -> str:
    within = "" if audit.env is None else f", within each {audit.env}"
    marked = "* is beyond chance"
    scale = f"0 is none, 1 is complete; {marked}"
    sections = {
        f"Correlation with {audit.label}{within} ({scale})": _ties(audit),
        **{f"Words of {n}{within} ({marked})": _words(audit, n) for n in audit.roles.text},
        f"Groups of the {audit.rows} rows": _groups(audit),
        **{f"Attribute {name}": _attribute(audit, name) for name in audit.attributes},
        "Columns": describe_kinds(audit.kinds),
        "Columns to check": [line for note in _notes(audit) for line in _wrap(note)],
        "Next": [*_next(audit), command],
    }
    return "\n\n".join("\n  ".join([title, *lines]) for title, lines in sections.items() if lines)


def _shift(audit: Audit, name: str) -> str | None:
    """The one type that data can show."""
    return "independent" if audit.is_tied(name) is False else None


def _ties(audit: Audit) -> list[str]:
    shown = [
        c for n, c in enumerate(audit.columns) if n < _COLUMNS_SHOWN or c.column in audit.attributes
    ]
    if not shown:
        return ["There is no column of numbers or categories to test."]
    titles = ["column", "correlation", f"change with {audit.env}" * bool(shown[0].change)]
    titles += ["change over time" * bool(shown[0].over_time), ""]
    lines = _table(
        [[c.column, *map(_mark, (c.tie, c.change, c.over_time)), _agreement(c)] for c in shown],
        titles,
    )
    rest = len(audit.columns) - len(shown)
    return [*lines, f"and {rest} more; --json has all"] if rest else lines


def _mark(evidence: Evidence | None) -> str:
    if evidence is None or not evidence.tested:
        return "" if evidence is None else "-"
    return f"{evidence.strength:.2f}{'*' if beyond_chance(evidence) else ''}"


def _agreement(c: ColumnTie) -> str:
    if not c.agreement or len(c.agreement) > _ENVIRONMENTS_SHOWN or not beyond_chance(c.tie):
        return ""
    return "agrees with the label " + ", ".join(
        f"{s:.0%} in {env}" for env, s in c.agreement.items()
    )


def _words(audit: Audit, name: str) -> list[str]:
    ties = [tie for tie in audit.words if tie.column == name]
    if not ties:
        return ["No word is in enough rows to test."]
    changing = [tie for tie in ties if tie.changes][:_COLUMNS_SHOWN]
    lines = [
        [
            tie.word + "*" * tie.tied,
            str(tie.rows),
            tie.label,
            f"{tie.share:.0%}",
            f"{tie.share_without:.0%}",
            _change_of_word(tie),
        ]
        for tie in changing + [tie for tie in ties if not tie.changes][:_COLUMNS_SHOWN]
    ]
    change = f"change with {audit.env}*" if changing else ""
    return _table(lines, ["word", "rows", audit.label, "with it", "without", change]) + _wrap(
        f"Words that ought not to decide {audit.label} can be made an attribute, with "
        "discover --words."
    )


def _change_of_word(tie: WordTie) -> str:
    """The environments in which it goes with its class most and least."""
    order = sorted(tie.by_env.items(), key=lambda entry: entry[1][1] - entry[1][0])
    return ", ".join(
        f"{share:.0%} against {without:.0%} in {env}"
        for env, (share, without) in order[:1] + order[1:][-1:]
    )


def _groups(audit: Audit) -> list[str]:
    many = len(audit.groups) > _GROUPS_SHOWN
    groups = audit.groups.nsmallest(_GROUPS_SHOWN // 2) if many else audit.groups
    lines = [
        [*("(missing)" if pd.isna(value) else value for value in key), str(rows or "none")]
        for key, rows in groups.items()
    ]
    found = _table(lines, [*groups.index.names, "rows"])
    if many:
        found.append(f"These are the smallest of {len(audit.groups)}; --json has all.")
    if audit.empty_cells:
        found += _wrap(
            f"{audit.empty_cells} combination(s) have no rows. No weights can make up for them: "
            "collect such rows if you can."
        )
    return found


def _attribute(audit: Audit, name: str) -> list[str]:
    told, lines = audit.attributes[name], []
    if told is not None:
        lines += _wrap(
            f"The features predict it {told.accuracy:.0%} of the time, where chance is "
            f"{told.chance:.0%}. The higher that is, the more a model can rely on it."
        )
    if _shift(audit, name):
        return lines + _wrap(
            f"These rows show no correlation with {audit.label}, which suits independent. A weak "
            "correlation may go unseen in few rows."
        )
    if audit.is_tied(name):
        lines += _wrap(
            f"It is correlated with {audit.label}. Data cannot tell why. Take the first yes as "
            "its TYPE:"
        )
    else:
        within = "" if audit.env is None else f" within any {audit.env}"
        lines += _wrap(
            f"Its correlation cannot be tested: it is missing, or it and {audit.label} do not both "
            f"vary{within}. Take the first yes as its TYPE, or else independent:"
        )
    for shift, question in questions(name, audit.label).items():
        lines += textwrap.wrap(
            question, _WIDTH, initial_indent=f"  {shift:12}", subsequent_indent=" " * 14
        )
    return [
        *lines,
        *_wrap(_if_no_answer_fits(name, audit.label) if audit.is_tied(name) else ""),
        *_wrap(f"If {name} ought to decide {audit.label}, it is a feature: do not declare it."),
    ]


def _notes(audit: Audit) -> list[str]:
    return [
        *map(str, audit.suspects),
        *(f"Column {name!r} is read as prose." for name in audit.roles.text),
        *(
            f"Column {name!r} holds image paths. With --image, audit reads them."
            for name in audit.paths
        ),
    ]


def _next(audit: Audit) -> list[str]:
    if audit.attributes:
        settled = all(_shift(audit, name) for name in audit.attributes)
        return [] if settled else ["Put each answer in place of TYPE:"]
    return _wrap(
        "Every useful feature is correlated with the label. Suspect those whose correlation "
        "changes, and those that ought not to matter. Name them with --attribute, and audit "
        "again. For those that have no column, run discover. With none:"
    )


def _table(lines: list[list[str]], titles: list[str]) -> list[str]:
    return tabulate(lines, titles, "plain", disable_numparse=True).splitlines()


def _wrap(text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH)
