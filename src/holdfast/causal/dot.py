"""DOT text, or DAGitty's form of it, as a networkx graph.

networkx's own converter drops subgraphs, default attributes and ports, so this walks pydot's tree.
"""

import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import networkx as nx
from pydot import dot_parser
from pyparsing import ParseBaseException

from holdfast.causal.graph import CausalGraph
from holdfast.errors import HoldfastError

MAX_EDGES = 2000
# DAGitty's other arrows each become a node of such a name, between two plain arrows.
TWO_WAY, BACKWARD = "\ue000<->", "\ue000<-"

_MAX_DEPTH = 5
_TOKEN = re.compile(
    r'"(?:[^"\\]|\\.)*"|/\*.*?\*/|(?://|#)[^\n]*|<->|<-(?!-)|->|--|@-[@>]?|-@|[\w.]+|.', re.DOTALL
)

MAX_BYTES = 100_000

_NAME = re.compile(r'"((?:[^"\\]|\\.)*)"|([^:]*)', re.DOTALL)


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


def read_dot(path: Path) -> nx.DiGraph:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise HoldfastError(f"{path} is too large for a causal graph: over {MAX_BYTES} bytes.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise HoldfastError(f"Cannot read the graph file {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise HoldfastError(f"The graph file {path} is not UTF-8. Save it as UTF-8.") from error
    return parse_dot(text, str(path))


def parse_dot(text: str, source: str = "The graph") -> nx.DiGraph:
    example = "A graph looks like: digraph { Xc -> label -> color }"
    plain, is_dagitty = as_plain_dot(text, source)
    try:
        # pydot's wrappers print syntax errors to standard output and ignore trailing text.
        graphs = dot_parser.GraphParser.parser.parse_string(plain, parse_all=True)
    except ParseBaseException as error:
        line = text.split("\n")[error.lineno - 1]
        raise HoldfastError(
            f"{source} is not valid DOT at line {error.lineno}: {line.strip()[:80]!r}. {example}"
        ) from error
    if len(graphs) != 1 or graphs[0].get_type() != "digraph":
        raise HoldfastError(f"{source} must hold one digraph. {example}")
    dag = nx.DiGraph()
    _add_statements(dag, graphs[0].obj_dict, _Scope({}, [], {}), {})
    _resolve_arrows(dag)
    for marks in dag.nodes.values() if is_dagitty else ():
        if marks.pop("latent", None) or marks.pop("unobserved", None):
            marks["observed"] = "no"
    return dag


def to_dot(graph: CausalGraph) -> str:
    def quoted(name: str) -> str:
        return '"' + name.replace('"', '\\"') + '"'

    observed = {graph.features, graph.label, "X", *graph.nuisances}
    marks = {node: ' [observed="no"]' for node in graph.nodes if node not in observed}
    marks |= dict.fromkeys(graph.selection, ' [selected="yes"]')
    nodes = [quoted(node) + marks.get(node, "") for node in graph.nodes]
    edges = [f"{quoted(source)} -> {quoted(target)}" for source, target in graph.edges]
    return "digraph { " + "; ".join(nodes + edges) + " }"


class _Scope(NamedTuple):
    """A graph or a subgraph: the defaults that it sets for nodes, and the nodes that it names."""

    defaults: dict[str, str]
    nodes: list[str]
    # By name, since one may be opened again.
    subgraphs: dict[str, "_Scope"]


def _add_statements(dag: nx.DiGraph, tree: Any, scope: _Scope, inherited: dict[str, str]) -> None:
    """Add a graph's or subgraph's statements in their order."""

    def mention(end: Any) -> list[str]:
        defaults = inherited | scope.defaults
        if isinstance(end, str):
            nodes = [_unquote(end)]
            if nodes[0] not in dag:
                dag.add_nodes_from([(nodes[0], defaults)])
        else:
            inner = _Scope({}, [], {})
            if name := _unquote(end["name"]):
                inner = scope.subgraphs.setdefault(name, inner)
            _add_statements(dag, end, inner, defaults)
            nodes = list(dict.fromkeys(inner.nodes))
        scope.nodes.extend(node for node in nodes if not node.startswith(BACKWARD))
        return nodes

    statements = [
        (kind, statement)
        for kind in ("nodes", "edges", "subgraphs")
        for same_name in tree[kind].values()
        for statement in same_name
    ]
    for kind, statement in sorted(statements, key=lambda entry: entry[1]["sequence"]):
        settings = {_unquote(k): _unquote(v or "yes") for k, v in statement["attributes"].items()}
        if kind == "subgraphs":
            mention(statement)
        elif kind == "edges":
            _check_arrow(settings)
            sources, targets = (mention(end) for end in statement["points"])
            dag.add_edges_from((source, target) for source in sources for target in targets)
        elif statement["name"].lower() == "edge":
            _check_arrow(settings)
        elif statement["name"].lower() == "node":
            scope.defaults.update(settings)
        elif statement["name"].lower() != "graph":
            dag.nodes[mention(statement["name"])[0]].update(settings)


def _check_arrow(settings: dict[str, str]) -> None:
    """An edge that is not drawn as an arrow may be meant as a tie, or only for the layout."""
    odd = {
        "dir": settings.get("dir", "forward") != "forward",
        "arrowhead": settings.get("arrowhead") == "none",
        "style": "invis" in settings.get("style", ""),
    }
    if key := next(filter(odd.get, odd), None):
        raise HoldfastError(
            f"The graph has an edge with {key}={settings[key]}. Draw each edge as cause -> effect, "
            "and a hidden common cause as a <-> b. Remove one that is only for the layout."
        )


def _resolve_arrows(dag: nx.DiGraph) -> None:
    """`a <- b` is an edge from b, and `a <-> b` a hidden cause of both."""
    for marker in [node for node in dag if node.startswith(BACKWARD)]:
        pairs = list(product(dag.predecessors(marker), dag.successors(marker)))
        dag.remove_node(marker)
        for left, right in pairs:
            if marker.startswith(TWO_WAY):
                dag.add_node(hidden := "U({}, {})".format(*sorted((left, right))), observed="no")
                dag.add_edges_from([(hidden, left), (hidden, right)])
            else:
                dag.add_edge(right, left)


def _unquote(token: str) -> str:
    """A name without its quotes and its port."""
    match = _NAME.match(token)
    assert match is not None
    return match[2] if match[1] is None else match[1].replace('\\"', '"')
