"""Building an ONNX graph as expressions."""

from typing import Any

import numpy as np
from onnx import ModelProto, helper, numpy_helper

# Old enough for any runtime still in use.
_OPSETS = {"": 17, "ai.onnx.ml": 3}
_IR_VERSION = 8


class Graph:
    """A value is known by its name. Any other operand becomes a constant."""

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        inputs = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        name = f"svmd/{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def input(self, name: str, dtype: Any, width: int) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, element_type(dtype), ["rows", width]))
        return name

    def output(self, name: str, value: str, dtype: Any, width: int | None = None) -> None:
        """With no width, `value` is one column, and is given out as one value a row."""
        if width is None:
            value = self("Reshape", value, [-1])
        self._nodes.append(helper.make_node("Identity", [value], [name], f"svmd/output_{name}"))
        self._outputs.append(
            helper.make_tensor_value_info(name, element_type(dtype), ["rows", width][: 1 + bool(width)])
        )

    def affine(self, value: str, matrix: Any, offset: Any) -> str:
        return self("Add", self("MatMul", value, matrix), offset)

    def model(self, metadata: dict[str, str]) -> ModelProto:
        graph = helper.make_graph(self._nodes, "svmd", self._inputs, self._outputs, self._constants)
        opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="svmd")
        helper.set_model_props(model, metadata)
        return model

    def _constant(self, value: Any) -> str:
        name = f"svmd/constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def element_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
