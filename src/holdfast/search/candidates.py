"""The candidates of the algorithm that a user asked for, or why the data do not allow it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import product

from holdfast.algorithms.lookup import find_algorithms, shared_needs
from holdfast.algorithms.needs import Need, provided_by, why_unmet
from holdfast.algorithms.presets import FIT, find_preset, names_for
from holdfast.data.data import Data
from holdfast.data.spec import Spec
from holdfast.errors import HoldfastError, listing, warn
from holdfast.learners.end_to_end import EndToEndLearner
from holdfast.learners.estimator import EstimatorLearner
from holdfast.learners.heads import HeadLearner
from holdfast.learners.jobs import LEARNERS
from holdfast.learners.learner import Candidate, Learner
from holdfast.learners.trees import TreeLearner
from holdfast.metrics.labels import Classes
from holdfast.search.selector import Entry, Lineup

_END_TO_END = ("balanced-adjusted", "balanced-cacm", "adjusted", "cacm", "balanced", "erm")
# Pairs of algorithm and architecture that lead the list, so that a small budget is well spent.
# It is an order only: any other pair follows.
OPENING = (
    ("balanced", "linear"),
    ("adjusted", "additive"),
    ("balanced-adjusted", "mlp"),
    ("balanced-cacm", "trees"),
    ("balanced-cacm", "mlp"),
    ("erm", "additive"),
    ("cacm", "mlp"),
    ("balanced-cacm", "additive"),
    ("erm", "mlp"),
    *product(_END_TO_END, ("module", "finetuned")),
)
# A search trains only the candidates that joined ensembles on the training rows of the benchmarks.
# For each architecture and algorithm, the places of their settings. Other architectures try all.
_FOUR = [0, 1, 2, 3]
_WITHOUT_A_TIE = {
    "linear": dict.fromkeys(["erm", "balanced", "recent", "cacm"], _FOUR),
    "additive": dict.fromkeys(["erm", "adjusted", "recent", "cacm"], _FOUR),
    "mlp": {"adjusted": [-1], "cacm": [0]},
    "additive-mlp": {"erm": [-1], "recent": [-1]},
    "trees": {"erm": [0, 1], "adjusted": [1], "recent": [1], "cacm": [1]},
}
_WITH_A_TIE = {
    "mlp": {"adjusted": [-1], "balanced-adjusted": [-1], "balanced-cacm": [0]},
    "additive-mlp": {},
    "trees": {
        **{"erm": [1], "balanced": [0, 1], "adjusted": [0, 1], "balanced-adjusted": [0]},
        **{"balanced-cacm": [0], "balanced-recent": [1], "reversed": [0], "doubly-reversed": [0]},
    },
}
# For each baseline, its preset.
_BASELINES = {"balanced_linear": "balanced-linear", "plain": "erm"}


def check_algorithm(spec: Spec) -> None:
    """Refuse what no data could allow, before any are read or embedded."""

    def allows_label(name: str) -> bool:
        return spec.label_kind is Classes or Need.CLASSES not in shared_needs(name)

    def allows_model(name: str) -> bool:
        learner = EndToEndLearner if spec.end_to_end else EstimatorLearner
        supported = (learner.supports(a, spec.label_kind) for a in find_algorithms(name))
        is_built_in = not spec.end_to_end and spec.estimator is None
        return is_built_in or (find_preset(name).learner is None and any(supported))

    model = "a module or fine-tuning" if spec.end_to_end else "an estimator of your own"
    for allows, what in ((allows_label, "regression"), (allows_model, model)):
        if not allows(spec.algorithm):
            others = listing([name for name in names_for(FIT) if allows(name)], 20)
            raise HoldfastError(f"{spec.algorithm} is not for {what}. Choose from {others}.")


def line_up(data: Data, folds: int, learners: Collection[str] = LEARNERS) -> Lineup:
    """Ours and the baselines' candidates, of those `learners` that suit the data."""
    spec, preset = data.spec, find_preset(data.spec.algorithm)
    _check_needs(data)
    available = [learner(data) for name, learner in LEARNERS.items() if name in learners]
    suited = [learner for learner in available if learner.suits_data()]
    exclusive = [learner for learner in suited if learner.is_exclusive]
    if spec.device not in ("auto", "cpu"):
        from holdfast.base.devices import resolve_device

        resolve_device(spec.device)
    built_in = [learner for learner in suited if not learner.is_exclusive]
    named = [learner for learner in available if learner.name == preset.learner]
    own = named or exclusive or built_in
    ours = candidates(spec.algorithm, own, folds)[: own[0].most_candidates]
    rivals = {
        title: candidates(name, list(dict.fromkeys([*built_in, *named])) or exclusive, folds)
        for title, name in _BASELINES.items()
    }
    trees = [learner for learner in available if isinstance(learner, TreeLearner)]
    rivals["lightgbm"] = [candidate for learner in trees for candidate in _lightgbm(learner, folds)]
    baselines = {
        # A baseline takes its candidates from ours where it can, so that it costs nothing more.
        title: Entry(
            [c for c in some if c in ours] or some[: spec.trials], ordinary=title == "plain"
        )
        for title, some in rivals.items()
    }
    # An ensemble of end-to-end networks would take several times the space and the time.
    blends = not (spec.end_to_end or preset.ordinary)
    is_own = spec.estimator is not None
    entry = Entry(ours, blends, preset.ordinary, masked=True, constrained=True, as_trained=is_own)
    free = [candidate for candidate in ours if not candidate.is_constrained]
    has_choice = preset.is_search and free and data.coded.constraints
    unconstrained = entry._replace(candidates=free, constrained=False) if has_choice else None
    screened = tuple(type(learner) for learner in (*built_in, *own) if learner.is_worth_screening)
    return Lineup(entry, baselines, unconstrained, screened)


def _lightgbm(trees: TreeLearner, folds: int) -> list[Candidate]:
    """As a user would train it: its usual trees, with balancing weights where there is a tie."""
    if not trees.can_be_a_baseline():
        return []
    found = candidates("balanced" if Need.TIE in trees.provided else "erm", [trees], folds)
    return found if trees.suits_data() else found[:1]


def candidates(name: str, learners: Sequence[Learner], folds: int) -> list[Candidate]:
    """All of a preset's, the most useful first, so that any budget takes a prefix."""
    algorithms, only, ranked = find_algorithms(name), find_preset(name).architecture, []
    for algorithm, learner in product(algorithms, learners):
        kind = type(learner.data.label_kind)
        if algorithm.needs not in learner.provided or not learner.supports(algorithm, kind):
            continue
        for shape in learner.architectures(algorithm, folds):
            if only in (None, shape.name):
                pair = (algorithm.name, shape.name)
                lead = OPENING.index(pair) if pair in OPENING else len(OPENING)
                # On an embedding, plain heads are the most useful but for the balanced linear one.
                lead = min(lead, 1) if isinstance(learner, HeadLearner) else lead
                settings = learner.settings(algorithm, shape, alone=len(algorithms) == 1)
                ranked += [
                    ((rank, lead), Candidate(algorithm, type(learner), shape, setting))
                    for rank, setting in enumerate(settings)
                ]
    found = [candidate for _, candidate in sorted(ranked, key=lambda entry: entry[0])]
    return _worth_training(found, learners[0].provided) if len(algorithms) > 1 and found else found


def _worth_training(found: list[Candidate], provided: Need) -> list[Candidate]:
    table = _WITH_A_TIE if Need.TIE in provided else _WITHOUT_A_TIE
    alike: dict[str, dict[str, list[Candidate]]] = defaultdict(lambda: defaultdict(list))
    for candidate in found:
        alike[candidate.architecture.name][candidate.algorithm.name].append(candidate)
    dropped = set()
    for model in table.keys() & alike.keys():
        places = dict(table[model])
        if not alike[model].keys() & {"adjusted", "cacm"}:
            # Without offsets, weights do that work; and with nothing to balance, plain training.
            stand_in = "balanced" if "balanced" in alike[model] else "erm"
            places.setdefault(stand_in, places.get("adjusted", []))
        if model == "additive-mlp" and "recent" in alike[model]:
            places.pop("erm", None)
        if model == "mlp" and not alike.keys() & {"trees", "additive-mlp"}:
            # Plain training, as a baseline, needs one model that is not linear.
            places.setdefault("erm", [0])
        for name, own in alike[model].items():
            # Masks are for networks alone, so those keep their whole search.
            if Need.MASKS not in own[0].algorithm.needs:
                dropped |= set(own) - {own[min(n, len(own) - 1)] for n in places.get(name, [])}
    return [candidate for candidate in found if candidate not in dropped]


def _check_needs(data: Data) -> None:
    name, domain = data.spec.algorithm, data.spec.domain
    needs = shared_needs(name)
    if lacking := needs & ~provided_by(data):
        raise HoldfastError(why_unmet(name, lacking, data))
    if domain and not needs & (Need.DOMAINS | Need.GROUPS):
        warn(f"{name} does not compare domains, so the domain {domain!r} has no effect.")
