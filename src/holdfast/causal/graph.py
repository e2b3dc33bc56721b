"""A causal graph with the role of every node, from shift types or from the user's own drawing."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from holdfast.errors import HoldfastError, listing, one_of, suggestion

# Imported where it is used: it is slow to load, and predicting needs none of it.
if TYPE_CHECKING:
    import networkx as nx

SHIFTS = ("independent", "causal", "confounded", "selected", "rater")
DEFAULT_LABEL = "label"
DEFAULT_ENV = "env"
MAX_NODES = 200

_NEAR_MISS = re.compile("obs|sel|hidden|latent", re.IGNORECASE)
_FLAGS = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


@dataclass(frozen=True)
class CausalGraph:
    """A directed acyclic graph. Nodes that no field names are hidden, or are the input X."""

    nodes: tuple[str, ...]
    edges: tuple[tuple[str, str], ...]
    features: str
    label: str
    env: str | None
    attributes: tuple[str, ...]
    selection: tuple[str, ...]
    # The attributes that record the label, each of whose values may be stricter than another.
    raters: tuple[str, ...] = ()

    @property
    def without_raters(self) -> "CausalGraph":
        """The graph once their strictness is taken out of the label."""
        return replace(
            self,
            nodes=tuple(node for node in self.nodes if node not in self.raters),
            edges=tuple(edge for edge in self.edges if not set(edge) & set(self.raters)),
            attributes=tuple(name for name in self.attributes if name not in self.raters),
            raters=(),
        )

    @property
    def dag(self) -> "nx.DiGraph":
        import networkx as nx

        dag = nx.DiGraph()
        dag.add_nodes_from(self.nodes)
        dag.add_edges_from(self.edges)
        return dag

    @property
    def nuisances(self) -> tuple[str, ...]:
        """The attributes, then the environment."""
        return self.attributes if self.env is None else (*self.attributes, self.env)

    def separated(self, left: Iterable[str], right: Iterable[str], given: Iterable[str]) -> bool:
        """D-separation, always conditioned on the selection nodes too."""
        import networkx as nx

        return nx.is_d_separator(self.dag, set(left), set(right), {*given, *self.selection})


def from_shifts(
    shifts: Mapping[str, str],
    *,
    label: str = DEFAULT_LABEL,
    env: str | None = None,
    anti_causal: bool = False,
    same_population: bool = False,
) -> CausalGraph:
    """The canonical graph of Kaur, Kıcıman and Sharma (ICLR 2023), Figures 2 and 7."""
    columns = [label, *shifts] + ([] if env is None else [env])
    _check_roles(columns)

    def own(name: str) -> str:
        # A column may well be called X or U.
        return own(name + "'") if name in columns else name

    objects, features, inputs = own("Obj"), own("Xc"), own("X")
    edges = [(objects, features), (features, inputs)]
    edges.append((label, features) if anti_causal else (features, label))
    if env is not None and not same_population:
        edges += [(own("U"), objects), (own("U"), env)]
    selection, raters = [], []
    for attribute, spelling in shifts.items():
        if spelling == "TYPE":
            raise HoldfastError(
                f"Put the shift type of {attribute!r} in place of TYPE: {listing(SHIFTS)}. "
                "`holdfast audit` asks the questions that decide it."
            )
        shift = one_of(spelling, SHIFTS, "shift type")
        edges.append((attribute, inputs))
        if env is not None:
            edges.append((env, attribute))
        if shift == "causal":
            edges.append((label, attribute))
        elif shift == "confounded":
            confounder = own(f"C({attribute})")
            edges += [(confounder, label), (confounder, attribute)]
        elif shift == "rater":
            raters.append(attribute)
            edges += [(attribute, label), (objects, attribute)]
        elif shift == "selected":
            selection.append(own(f"S({attribute})"))
            edges += [(label, selection[-1]), (attribute, selection[-1])]
    nodes = tuple(dict.fromkeys([*columns, *(node for edge in edges for node in edge)]))
    _check_size(len(nodes))
    roles = features, label, env, tuple(shifts), tuple(selection), tuple(raters)
    return CausalGraph(nodes, tuple(edges), *roles)


def from_networkx(
    drawing: "nx.DiGraph", *, label: str = DEFAULT_LABEL, env: str | None = None
) -> CausalGraph:
    """Roles from a graph whose nodes may carry `observed="no"` or `selected="yes"`."""
    import networkx as nx

    if not drawing.is_directed():
        raise HoldfastError("The causal graph is undirected. Use a networkx.DiGraph.")
    _check_size(len(drawing))
    dag = nx.relabel_nodes(nx.DiGraph(drawing), str)
    if label not in dag:
        dag = nx.relabel_nodes(dag, {DEFAULT_LABEL: label})
    if not nx.is_directed_acyclic_graph(dag):
        cycle = [source for source, _ in nx.find_cycle(dag)]
        raise HoldfastError(
            f"The causal graph has a cycle: {' -> '.join([*cycle, cycle[0]])}. Remove one of "
            "these edges, or draw a two-way link as a hidden common cause."
        )
    if "Xc" not in dag:
        raise HoldfastError(
            "The causal graph has no node 'Xc'. Add it: it stands for the causal features. "
            f"The nodes are {listing(dag)}."
        )
    others = sorted(set(dag) - {"Xc", "X"})
    for node in others:
        _check_marks(node, dag.nodes[node])
    selection = [node for node in others if _flag(dag, node, "selected", False)]
    columns = [n for n in others if _flag(dag, n, "observed", True) and n not in selection]
    named = {"label": label} if env is None else {"label": label, "env": env}
    _check_roles(list(named.values()))
    for role, name in named.items():
        if name not in columns:
            raise HoldfastError(
                f"The causal graph has no observed node {name!r} to be the {role}. Add it, or "
                f"name the right node with --{role}. "
                + (suggestion(name, columns) if columns else "")
            )
    attributes = tuple(node for node in columns if node not in named.values())
    return CausalGraph(
        tuple(sorted(dag)), tuple(sorted(dag.edges)), "Xc", label, env, attributes, tuple(selection)
    )


def _check_size(nodes: int) -> None:
    if nodes > MAX_NODES:
        raise HoldfastError(
            f"The causal graph has {nodes} nodes; the limit is {MAX_NODES}. "
            "Leave the ordinary features out: Xc stands for them all."
        )


def _check_roles(columns: list[str]) -> None:
    repeated = [name for name in columns if columns.count(name) > 1]
    if repeated:
        raise HoldfastError(
            f"{repeated[0]!r} has two roles. A column is the label, the environment or an "
            "attribute: name it once."
        )


def _check_marks(node: str, marks: Iterable[object]) -> None:
    """Styling is ignored, so a near miss of a mark that matters must not pass for styling."""
    for mark in map(str, marks):
        if mark not in ("observed", "selected") and _NEAR_MISS.search(mark):
            raise HoldfastError(
                f'Node {node!r} has the attribute {mark!r}. Mark a hidden node observed="no", and '
                'a selection node selected="yes".'
            )


def _flag(dag: "nx.DiGraph", node: str, key: str, default: bool) -> bool:
    value = str(dag.nodes[node].get(key, default)).strip('"')
    return _FLAGS[one_of(value, _FLAGS, f"value of {key} on node {node!r}:")]


@dataclass(frozen=True)
class Constraint:
    """The causal features are independent of `attribute`, given the columns in `given`."""

    attribute: str
    given: tuple[str, ...]

    def __str__(self) -> str:
        condition = f" given {', '.join(self.given)}" if self.given else ""
        return f"Xc is independent of {self.attribute}{condition}"
