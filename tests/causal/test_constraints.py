import warnings
from itertools import combinations, pairwise

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdfast import HoldfastError, HoldfastWarning
from holdfast.causal.constraints import derive_constraints, why_unconstrained
from holdfast.causal.declaration import declare
from holdfast.causal.graph import from_networkx, from_shifts

# The conditioning sets under which Xc is independent of A, as the paper lists them.
THEOREM_3_1 = {
    "independent": {"", "Y", "E", "YE"},
    "causal": {"Y", "YE"},
    "confounded": {"", "E"},
    "selected": {"Y", "YE"},
}
THEOREM_E_1 = THEOREM_3_1 | {"confounded": {"Y", "YE"}}


def derived(graph):
    return {c.attribute: c.given for c in derive_constraints(graph)}


@pytest.mark.parametrize("shift", THEOREM_3_1)
@pytest.mark.parametrize(("anti_causal", "theorem"), [(False, THEOREM_3_1), (True, THEOREM_E_1)])
def test_the_theorems_and_their_corollaries(shift, anti_causal, theorem):
    def graph(**options):
        return from_shifts({"A": shift}, label="Y", anti_causal=anti_causal, **options)

    def valid(graph):
        return {sets for sets in ("", "Y", "E", "YE") if graph.separated(["Xc"], ["A"], sets)}

    with_env = {sets for sets in theorem[shift] if "E" in sets}
    assert valid(graph(env="E", same_population=True)) == theorem[shift]
    assert valid(graph(env="E")) == with_env
    assert derived(graph(env="E")) == {"A": tuple(min(with_env, key=len))}
    assert derived(graph()) == {"A": tuple(min(theorem[shift], key=len))}
    on_env = derived(graph(env="E", same_population=True))["E"]
    assert on_env == (("Y",) if shift == "selected" else ())


def test_confounded_beside_selected_has_no_constraint_and_the_path_is_named():
    with pytest.warns(HoldfastWarning, match=r"'a': the path Xc -> label <- C\(a\) -> a stays"):
        assert derived(from_shifts({"a": "confounded", "b": "selected"})) == {"b": ("label",)}


def test_an_environment_that_is_a_collider_is_not_conditioned_on():
    graph = declare(None, "digraph { Xc -> label; Xc -> site; a -> site }", env="site")
    assert derived(graph) == {"a": ()}


def test_columns_may_have_the_names_of_the_built_in_nodes():
    graph = from_shifts({"X": "causal", "Xc": "independent"}, label="Obj", env="U")
    assert derived(graph) == {"X": ("Obj", "U"), "Xc": ("U",)}


@st.composite
def drawings(draw):
    order = draw(st.permutations(["Xc", "label", "env", *"abcde"]))
    dag = nx.DiGraph()
    dag.add_nodes_from(order)
    dag.add_edges_from(pair for pair in combinations(order, 2) if draw(st.integers(0, 2)) == 2)
    for node in "cde":
        dag.nodes[node].update(draw(st.sampled_from([{}, {"observed": "no"}, {"selected": True}])))
    return from_networkx(dag, env="env")


@given(drawings())
def test_any_graph_gives_what_trying_every_subset_gives(graph):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", HoldfastWarning)
        found = derived(graph)
    for node in graph.nuisances:
        others = ["label", *sorted(set(graph.nuisances) - {node})]
        subsets = [s for size in range(len(others) + 1) for s in combinations(others, size)]
        valid = [s for s in subsets if graph.separated(["Xc"], [node], s)]
        if valid:
            assert set(found[node]) == set(next((s for s in valid if "env" in s), valid[0]))
        else:
            assert node not in found
            steps = why_unconstrained(graph, node).split("path ")[1].split()[:-2]
            assert (steps[0], steps[-1]) == ("Xc", node)
            for (left, right), arrow in zip(pairwise(steps[::2]), steps[1::2], strict=True):
                assert ((left, right) if arrow == "->" else (right, left)) in graph.edges


def test_a_wide_graph_needs_no_search_over_subsets():
    middle = [f"m{number:02}" for number in range(40)]
    dag = nx.DiGraph([("Xc", "label"), *((m, "Xc") for m in middle), *((m, "a") for m in middle)])
    with pytest.warns(HoldfastWarning):
        assert derived(from_networkx(dag)) == {"a": tuple(middle)}


@pytest.mark.parametrize(
    ("shifts", "graph", "options", "message"),
    [
        ({"a": "sel"}, None, {}, "Unknown shift type 'sel'. Choose from 'independent'"),
        ({"a": "casual"}, None, {}, "Did you mean 'causal'"),
        ({"a": "causal"}, None, {"env": "a"}, "'a' has two roles"),
        ({"a": "causal"}, None, {"same_population": True}, "there are none"),
        ({"a": "causal"}, "digraph { Xc -> label }", {}, "either the graph"),
        (["a"], None, {}, "must map each attribute"),
        (None, nx.Graph([("Xc", "label")]), {}, "undirected"),
        (None, "digraph { Xc -> label -> a -> Xc }", {}, "cycle: Xc -> label -> a -> Xc"),
        (None, "digraph { label -> a }", {}, "no node 'Xc'"),
        (None, "digraph { Xc -> Label }", {}, "Did you mean 'Label'"),
        (None, "digraph { Xc -> label; a [observed=nope] }", {}, "observed on node 'a'"),
        (None, "digraph { Xc -> label; S [selection=yes] }", {}, "attribute 'selection'"),
        (None, nx.path_graph(201, nx.DiGraph), {}, "limit is 200"),
        (None, "absent.dot", {}, "Cannot read the graph file absent.dot"),
    ],
)
def test_a_faulty_declaration_is_named(shifts, graph, options, message):
    with pytest.raises(HoldfastError, match=message):
        declare(shifts, graph, **options)


def test_a_node_called_label_stands_for_any_label():
    assert derived(declare(None, "digraph { Xc -> label -> a }", label="y")) == {"a": ("y",)}


def test_case_and_padding_of_a_shift_type_do_not_matter():
    assert from_shifts({"a": " Causal"}) == from_shifts({"a": "causal"})
