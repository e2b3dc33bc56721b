import networkx as nx
import pytest

from holdfast import HoldfastError
from holdfast.causal.dot import parse_dot, read_dot, to_dot
from holdfast.causal.graph import from_networkx

EXPECTED = nx.DiGraph([("Xc", "label"), ("C", "label"), ("C", "a"), ("label", "S"), ("b", "S")])
EXPECTED.nodes["C"]["observed"] = "no"
EXPECTED.nodes["S"]["selected"] = "yes"


@pytest.mark.parametrize(
    "text",
    [
        'digraph{C[observed="no"];S[selected="yes"];Xc->label;C->label;C->a;label->S;b->S}',
        """strict digraph "my graph" {
             // a comment -- with { marks
             rankdir=LR; label="title"
             graph [pad=1]; node [shape=box]; edge [color=red]
             "Xc" -> "label" -> S  /* a chain */
             C -> {label a} [style=dashed]
             b:n -> "S":w
             "C" [observed=no]; S [selected=true, shape=circle]
           }
        """,
        """digraph {
             subgraph cluster_hidden { node [observed="no"]; C }
             { node [selected="yes"] S }
             {Xc C} -> label; C -> a; {label; b} -> S
           }""",
        "digraph { Xc -> label; a; b; node [observed=no]; C -> {label a}; S [selected=yes]\n"
        "label -> S; b -> S }",
        """digraph {
             subgraph hidden { node [observed=no] } subgraph hidden { C }
             subgraph both { <label>; a } C -> subgraph both {}
             Xc -> label [label=<a -- <b>#1</b>>; color=red]; {label b} -> S; S [selected=yes]
           }""",
        """dag { bb="0,0,1,1"
             C [latent,pos="1,2"] S [selected] label [outcome]
             Xc -> label <- C -> a
             S <- { label b }
           }""",
        to_dot(from_networkx(EXPECTED)),
    ],
)
def test_every_spelling_gives_the_same_graph(text):
    assert from_networkx(parse_dot(text)) == from_networkx(EXPECTED)


@pytest.mark.parametrize("text", ["dag { Xc -> y <-> a }", "digraph { Xc->y; {a<->y} a <-> y }"])
def test_a_two_way_arrow_is_a_hidden_common_cause(text):
    dag = parse_dot(text)
    assert set(dag.edges) == {("Xc", "y"), ("U(a, y)", "y"), ("U(a, y)", "a")}
    assert from_networkx(dag, label="y").attributes == ("a",)


def test_a_windows_file_with_odd_names(tmp_path):
    path = tmp_path / "graph.dot"
    path.write_bytes('digraph {\r\n"âge: \\"x\\"" -> "node"\r\n}\r\n'.encode("utf-8-sig"))
    assert list(read_dot(path).edges) == [('âge: "x"', "node")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("digrpah { a -> b }", "not valid DOT at line 1.*digrpah"),
        ("digraph { a -> b } c -> d", "not valid DOT"),
        ("digraph {\n a -> \n}", "not valid DOT at line 2"),
        ("", "not valid DOT"),
        ("graph { a }", "one digraph"),
        ("digraph { a -- b }", "undirected edge"),
        ("digraph { a [label=<#>]; a -- b }", "undirected edge"),
        ("dag { a @-> b }", "undirected edge"),
        ("digraph { a -> b [style=invis] }", "style=invis"),
        ("digraph { edge [arrowhead=none]; a -> b }", "arrowhead=none"),
        ("digraph { a -> b [dir=both] }", "dir=both"),
        ("digraph " + "{" * 50 + "a" + "}" * 50, "nests braces"),
    ],
)
def test_faults_are_named_and_nothing_is_printed(text, message, capsys):
    with pytest.raises(HoldfastError, match=message):
        parse_dot(text)
    assert capsys.readouterr().out == ""
