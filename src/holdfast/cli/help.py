"""What --help says beside the options: each command's group, and examples."""

from typing import NamedTuple

TRAIN, JUDGE, SERVE, RESEARCH = "Train", "Judge", "Serve", "Research"

SHIFT_TYPES = """Shift types, for --shift COL=TYPE:

independent: not correlated with the label, as a scanner's make may be.

causal: the label causes it, as a waterbird stands on water.

selected: it and the label decided which rows were collected.

confounded: something hidden causes both it and the label.

rater: who recorded the label. Some are stricter than others."""


class Help(NamedTuple):
    group: str
    examples: list[str]
    more: str = ""

    @property
    def epilog(self) -> str:
        # Typer joins lines, unless an empty one parts them.
        lines = ["Examples:", *(f"holdfast {example}" for example in self.examples), self.more]
        return "\n\n".join(filter(None, lines))


_FIT = "fit train.csv --label income --shift sex=selected --out model"

OVERVIEW = Help("", ["demo", _FIT, "evaluate model test.csv"], SHIFT_TYPES)
HELP = {
    "demo": Help(TRAIN, ["demo"]),
    "audit": Help(TRAIN, ["audit train.csv --label income --attribute sex --env site"]),
    "discover": Help(TRAIN, ["discover train.csv --label income --out grouped.csv"]),
    "constraints": Help(TRAIN, ["constraints --shift sex=selected --env site"], SHIFT_TYPES),
    "fit": Help(
        TRAIN,
        [
            _FIT,
            "fit photos.csv --label species --image file --env camera --out model",
            "fit march.csv --like model --out next",
        ],
        SHIFT_TYPES,
    ),
    "evaluate": Help(JUDGE, ["evaluate model test.csv --against ours.csv --report report.html"]),
    "explain": Help(JUDGE, ["explain model test.csv --row 7"]),
    "predict": Help(SERVE, ["predict model new.csv --with id --coverage 0.9 --out scores.csv"]),
    "onnx": Help(SERVE, ["onnx model --out model.onnx"]),
    "check": Help(SERVE, ["check model new.csv --strict"]),
    "adapt": Help(SERVE, ["adapt model new.csv --out adapted"]),
    "sweep": Help(RESEARCH, ["sweep slab-causal --algorithm erm --algorithm cacm --out runs"]),
    "table": Help(RESEARCH, ["table runs --select oracle"]),
    "study": Help(RESEARCH, ["study penalty --trials 1 --out runs"]),
    "in-context": Help(
        RESEARCH,
        ["in-context synthetic-nlp --url http://localhost:8080/v1 --model mine --out replies"],
    ),
    "export": Help(RESEARCH, ["export synthetic-nlp --out words"]),
}
