"""DOT and DAGitty's form of it, respelt as the part of DOT that pydot reads rightly."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from holdfast.errors import HoldfastError

MAX_EDGES = 2000
# DAGitty's other arrows each become a node of such a name, between two plain arrows.
TWO_WAY, BACKWARD = "\ue000<->", "\ue000<-"

_MAX_DEPTH = 5
_TOKEN = re.compile(
    r'"(?:[^"\\]|\\.)*"|/\*.*?\*/|(?://|#)[^\n]*|<->|<-(?!-)|->|--|@-[@>]?|-@|[\w.]+|.', re.DOTALL
)


class PlainDot(NamedTuple):
    text: str
    is_dagitty: bool


def as_plain_dot(text: str, source: str) -> PlainDot:
    """pydot reads `a -- b` as `a -> b`, and its time multiplies with each level of braces."""
    tokens = list(_tokens(text))
    first = next((n for n, token in enumerate(tokens) if token[0].isalpha()), None)
    if is_dagitty := first is not None and tokens[first] == "dag":
        tokens[first or 0] = "digraph"
    depth, edges, in_list = 0, 0, False
    for place, token in enumerate(tokens):
        depth += (token == "{") - (token == "}")
        edges += token in ("->", "<-", "<->")
        in_list = token == "[" or (in_list and token != "]")
        if token == "--" or token.startswith(("@-", "-@")):
            raise HoldfastError(f"{source} has an undirected edge. Write a digraph, with a -> b.")
        if depth > _MAX_DEPTH:
            raise HoldfastError(f"{source} nests braces more than {_MAX_DEPTH} deep. Flatten it.")
        if edges > MAX_EDGES:
            raise HoldfastError(f"{source} has more than {MAX_EDGES} edges, which is the limit.")
        if token in ("<->", "<-"):
            tokens[place] = f'-> "{TWO_WAY if token == "<->" else BACKWARD} {place}" ->'
        elif token == ";" and in_list:
            tokens[place] = ","
    return PlainDot("".join(tokens), is_dagitty)


def _tokens(text: str) -> Iterator[str]:
    """An HTML string comes as a quoted one."""
    start = 0
    while found := _TOKEN.match(text, start):
        token, start = found[0], found.end()
        if token == "<" and (end := _closing(text, start)) is not None:
            inner = text[start:end].replace("\\", "\\\\").replace('"', '\\"')
            token, start = f'"{inner}"', end + 1
        yield token


def _closing(text: str, start: int) -> int | None:
    depth = 1
    for bracket in re.compile("[<>]").finditer(text, start):
        depth += 1 if bracket[0] == "<" else -1
        if not depth:
            return bracket.start()
    return None
