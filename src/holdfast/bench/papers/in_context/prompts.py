"""A few-shot prompt in the shape of the IMC supplement's Table 6, and the class in a reply."""

import re
from collections.abc import Sequence

from holdfast.base.groups import MISSING

Messages = list[dict[str, str]]

# Some servers put the opening tag in the prompt, and a reply may be cut before the closing one.
_THINKING = re.compile(r"\A.*</think>|<think>.*", re.DOTALL)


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
