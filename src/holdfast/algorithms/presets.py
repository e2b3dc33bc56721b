"""The one table of algorithms' names. It imports none of them, so that --help is quick."""

from dataclasses import dataclass

FIT, SWEEP = "fit", "sweep"


@dataclass(frozen=True)
class Preset:
    """What a name stands for: one algorithm, or a choice among others."""

    # Where its `Algorithm` is, as module:NAME in this package.
    record: str | None = None
    # Or the names of those that it trains.
    among: tuple[str, ...] = ()
    # The commands that offer it.
    commands: tuple[str, ...] = (FIT, SWEEP)
    # The only learner, or the only architecture, that it trains.
    learner: str | None = None
    architecture: str | None = None
    # Whether `fit` takes its best candidate by ordinary validation, as plain training does.
    ordinary: bool = False

    @property
    def is_search(self) -> bool:
        return len(self.among) > 1

    @property
    def is_trained(self) -> bool:
        return bool(self.record or self.among)


_FOR_SHIFTS = (
    "balanced",
    "erm",
    "adjusted",
    "balanced-adjusted",
    "balanced-cacm",
    "cacm",
    "recent",
    "balanced-recent",
    "reversed",
    "doubly-reversed",
)

PRESETS = {
    "auto": Preset(among=(*_FOR_SHIFTS, "multicause")),
    "trees": Preset(among=_FOR_SHIFTS, learner="trees"),
    "multicause": Preset("multicause:MULTICAUSE"),
    "cacm": Preset("cacm:CACM"),
    "erm": Preset("reweighted:ERM", ordinary=True),
    "balanced": Preset("reweighted:BALANCED"),
    "irm": Preset("risks:IRM"),
    "vrex": Preset("risks:VREX"),
    "mmd": Preset("alignment:MMD"),
    "coral": Preset("alignment:CORAL"),
    "dann": Preset("adversarial:DANN"),
    "cmmd": Preset("alignment:CMMD"),
    "cdann": Preset("adversarial:CDANN"),
    "sam": Preset("sam:SAM"),
    "groupdro": Preset("risks:GROUPDRO"),
    "rdm": Preset("risks:RDM"),
    "urm": Preset("adversarial:URM"),
    "dfr": Preset("dfr:DFR"),
    "erm-class-balanced": Preset("reweighted:ERM_CLASS_BALANCED", commands=(SWEEP,)),
    "sam-class-balanced": Preset("sam:SAM_CLASS_BALANCED", commands=(SWEEP,)),
    "balanced-linear": Preset(among=("balanced",), architecture="linear", commands=(SWEEP,)),
    "constant": Preset(commands=(SWEEP,)),
    "adjusted": Preset("reweighted:ADJUSTED", commands=()),
    "balanced-adjusted": Preset("reweighted:BALANCED_ADJUSTED", commands=()),
    "recent": Preset("reweighted:RECENT", commands=()),
    "balanced-recent": Preset("reweighted:BALANCED_RECENT", commands=()),
    "reversed": Preset("reweighted:REVERSED", commands=()),
    "doubly-reversed": Preset("reweighted:DOUBLY_REVERSED", commands=()),
    "balanced-cacm": Preset("cacm:BALANCED_CACM", commands=()),
}


def names_for(command: str) -> list[str]:
    return [name for name, preset in PRESETS.items() if command in preset.commands]


def is_reference(name: str) -> bool:
    """Whether it is the package.module:name of a user's own algorithm."""
    return ":" in name


def find_preset(name: str) -> Preset:
    return Preset(name) if is_reference(name) else PRESETS[name]
