"""DOT text as a networkx graph.

networkx's own converter drops subgraphs, default attributes and ports, so this walks pydot's tree.
"""

import re
from itertools import accumulate
from pathlib import Path
from typing import Any

import networkx as nx
from pydot import dot_parser
from pyparsing import ParseBaseException

from holdfast.causal.graph import CausalGraph
from holdfast.errors import HoldfastError

MAX_BYTES = 100_000
MAX_EDGES = 2000

_MAX_DEPTH = 5
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"|/\*.*?\*/|(?://|#)[^\n]*', re.DOTALL)
_NAME = re.compile(r'"((?:[^"\\]|\\.)*)"|([^:]*)', re.DOTALL)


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
    _refuse_what_pydot_mishandles(text, source)
    try:
        # pydot's wrappers print syntax errors to standard output and ignore trailing text.
        graphs = dot_parser.GraphParser.parser.parse_string(text, parse_all=True)
    except ParseBaseException as error:
        raise HoldfastError(
            f"{source} is not valid DOT at line {error.lineno}, column {error.column}: "
            f"{error.line.strip()[:80]!r}. {example}"
        ) from error
    if len(graphs) != 1 or graphs[0].get_type() != "digraph":
        raise HoldfastError(f"{source} must hold one digraph. {example}")
    dag = nx.DiGraph()
    _add_statements(dag, graphs[0].obj_dict, {})
    return dag


def to_dot(graph: CausalGraph) -> str:
    def quoted(name: str) -> str:
        return '"' + name.replace('"', '\\"') + '"'

    observed = {graph.features, graph.label, "X", *graph.guides}
    marks = {node: ' [observed="no"]' for node in graph.nodes if node not in observed}
    marks |= dict.fromkeys(graph.selection, ' [selected="yes"]')
    nodes = [quoted(node) + marks.get(node, "") for node in graph.nodes]
    edges = [f"{quoted(source)} -> {quoted(target)}" for source, target in graph.edges]
    return "digraph { " + "; ".join(nodes + edges) + " }"


def _refuse_what_pydot_mishandles(text: str, source: str) -> None:
    """It reads `a -- b` as `a -> b`, and its time multiplies with each level of braces."""
    bare = _STRING_OR_COMMENT.sub("", text)
    if "--" in bare:
        raise HoldfastError(f"{source} has an undirected edge. Write a digraph, with a -> b.")
    if max(accumulate((c == "{") - (c == "}") for c in bare), default=0) > _MAX_DEPTH:
        raise HoldfastError(f"{source} nests braces more than {_MAX_DEPTH} deep. Flatten it.")
    if bare.count("->") > MAX_EDGES:
        raise HoldfastError(f"{source} has more than {MAX_EDGES} edges, which is the limit.")


def _add_statements(dag: nx.DiGraph, scope: Any, inherited: dict[str, str]) -> list[str]:
    """Add a graph's or subgraph's statements in their order, and return the nodes they name."""
    defaults = dict(inherited)
    named: list[str] = []

    def mention(end: Any) -> list[str]:
        if isinstance(end, str):
            nodes = [_unquote(end)]
            if nodes[0] not in dag:
                dag.add_nodes_from([(nodes[0], dict(defaults))])
        else:
            nodes = _add_statements(dag, end, defaults)
        named.extend(nodes)
        return nodes

    statements = [
        (kind, statement)
        for kind in ("nodes", "edges", "subgraphs")
        for same_name in scope[kind].values()
        for statement in same_name
    ]
    for kind, statement in sorted(statements, key=lambda entry: entry[1]["sequence"]):
        settings = {_unquote(k): _unquote(v or "yes") for k, v in statement["attributes"].items()}
        if settings.get("dir", "forward") != "forward":
            raise HoldfastError(
                f"The graph has an edge with dir={settings['dir']}. Draw each edge as "
                'cause -> effect, and a two-way tie as a common cause with observed="no".'
            )
        if kind == "subgraphs":
            mention(statement)
        elif kind == "edges":
            sources, targets = (mention(end) for end in statement["points"])
            dag.add_edges_from((source, target) for source in sources for target in targets)
        elif statement["name"].lower() == "node":
            defaults.update(settings)
        elif statement["name"].lower() not in ("edge", "graph"):
            dag.nodes[mention(statement["name"])[0]].update(settings)
    return named


def _unquote(token: str) -> str:
    """A name without its quotes and its port."""
    match = _NAME.match(token)
    assert match is not None
    return match[2] if match[1] is None else match[1].replace('\\"', '"')
