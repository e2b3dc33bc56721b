"""An ONNX graph under construction. A tensor is known by its name."""

import hashlib
from functools import cached_property, partial, reduce
from itertools import count
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

ML = "ai.onnx.ml"
# The first with operators on strings, and with trees in double precision.
_OPSETS = {"": 20, ML: 5}
# onnxruntime before 1.24 gets some trees wrong, and refuses a file of this version.
_IR_VERSION = 12
# No column's name starts so, since names are trimmed when they are matched.
_OWN = " #"


class Graph:
    def __init__(self) -> None:
        self._inputs: list[ValueInfoProto] = []
        self._outputs: list[ValueInfoProto] = []
        self._nodes: list[NodeProto] = []
        self._constants: dict[str, TensorProto] = {}
        self._numbers = count()

    def input(self, name: str, dtype: type, description: str) -> str:
        self._inputs.append(
            helper.make_tensor_value_info(name, _type(dtype), ["rows"], description)
        )
        return name

    def output(self, name: str, tensor: str, dtype: Any, *widths: int) -> None:
        self._nodes.append(helper.make_node("Identity", [tensor], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, _type(dtype), ["rows", *widths]))

    def __call__(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> str:
        """The operator's first output. An input that is not a name is a constant."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        results = [f"{_OWN}{next(self._numbers)}" for _ in range(outputs)]
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = numpy_helper.from_array(value)
        self._nodes.append(helper.make_node(operator, names, results, **attributes))
        return results[0]

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        tensor = numpy_helper.from_array(array.astype(object) if array.dtype.kind == "U" else array)
        tensor.name = _OWN + hashlib.sha256(tensor.SerializeToString()).hexdigest()[:16]
        self._constants[tensor.name] = tensor
        return tensor.name

    @cached_property
    def rows(self) -> str:
        """[1]: how many the first input has."""
        return self("Shape", self._inputs[0].name)

    def remedy(self, text: str) -> str:
        """As a node's name. The runtime names one that fails, and has no other way to say why."""
        return f"{text}{_OWN}{next(self._numbers)}"

    def stop_if(self, is_faulty: str, tensor: str, remedy: str) -> str:
        """The tensor, but the run stops if any flag is set. Every provider checks a shape."""
        faults = self("ReduceSum", self.cast(is_faulty, int), keepdims=0)
        shape = self("Add", self("Shape", tensor), faults)
        return self("Reshape", tensor, shape, allowzero=1, name=self.remedy(remedy))

    def cast(self, value: Any, dtype: type = float) -> str:
        return self("Cast", value, to=_type(dtype))

    def column(self, vector: str) -> str:
        return self("Unsqueeze", vector, [1])

    def beside(self, matrices: list[str]) -> str:
        return self("Concat", *matrices, axis=1) if matrices[1:] else matrices[0]

    def total(self, terms: list[Any]) -> str:
        return reduce(partial(self, "Add"), terms)

    def affine(self, tensor: str, factor: Any, shift: Any) -> str:
        scaled = self("Mul", tensor, np.asarray(factor, float))
        return self("Add", scaled, np.asarray(shift, float))

    def model(self, name: str, properties: dict[str, str]) -> ModelProto:
        constants = list(self._constants.values())
        model = helper.make_model(
            helper.make_graph(self._nodes, name, self._inputs, self._outputs, constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="holdfast",
        )
        helper.set_model_props(model, properties)
        return model


def _type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(object if dtype is str else dtype))
