"""An estimator's arguments as checked options."""

import math
import numbers
import secrets
from collections.abc import Mapping
from typing import Any

import numpy as np

from holdfast.data.roles import as_names
from holdfast.data.spec import Options
from holdfast.errors import HoldfastError, listing, one_of
from holdfast.search.candidates import FAMILIES

_FOR_REGRESSION = ("auto", "cacm", "erm", "balanced", "trees")
# The others need masks, or the features under a network's last layer.
_FOR_WHOLE_NETWORKS = ("auto", "cacm", "erm", "balanced", "irm", "vrex", "sam", "groupdro", "rdm")


def checked_options(arguments: Mapping[str, Any], regression: bool) -> Options:
    def optional(name: str) -> int | None:
        return None if arguments[name] is None else whole_number(arguments[name], name, 1)

    seed, rate = arguments["random_state"], arguments["learning_rate"]
    if seed is None:
        seed = secrets.randbits(32)
    elif isinstance(seed, np.random.RandomState):
        seed = int(seed.randint(2**31))
    if rate is not None and not (isinstance(rate, numbers.Real) and 0 < float(rate) < math.inf):
        raise HoldfastError(f"The learning rate must be a number above 0, not {rate!r}.")
    options = Options(
        one_of(arguments["algorithm"], FAMILIES, "algorithm"),
        None if arguments["domain"] is None else str(arguments["domain"]),
        optional("trials"),
        optional("steps"),
        whole_number(seed, "The seed", 0),
        str(arguments["device"]),
        arguments["verbose"],
        regression,
        as_names(arguments["encoder"]),
        bool(arguments["finetune"]),
        arguments["module"],
        None if rate is None else float(rate),
        optional("batch_size"),
    )
    _check_combination(options, arguments)
    return options


def whole_number(value: object, name: str, least: int) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise HoldfastError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def _check_combination(options: Options, arguments: Mapping[str, Any]) -> None:
    for applies, what, allowed in (
        (options.regression, "regression", _FOR_REGRESSION),
        (options.end_to_end, "a module or fine-tuning", _FOR_WHOLE_NETWORKS),
    ):
        if applies and options.algorithm not in allowed:
            raise HoldfastError(
                f"{options.algorithm} is not for {what}. Choose from {listing(allowed)}."
            )
    if options.regression and as_names(arguments["causes"]):
        raise HoldfastError("Causes are balanced within classes, so regression takes none.")
    if not options.end_to_end and (options.learning_rate or options.batch_size):
        raise HoldfastError(
            "The learning rate and the batch size are for --finetune, or a module. The built-in "
            "models have their own: leave them out."
        )
    beside = [name for name in ("text", "image", "encoder") if as_names(arguments[name])]
    if options.module is not None and (beside or options.finetune):
        raise HoldfastError(
            f"A module reads X as it is, so {listing(beside or ['finetune'])} cannot take effect. "
            "Leave out one of the two."
        )
