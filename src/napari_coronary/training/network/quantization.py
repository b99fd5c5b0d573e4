"""Static INT8 quantization of a vessel network's ONNX graph."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper
from onnx.helper import make_node
from onnxruntime import quantization

from napari_coronary.training.network.graphs import set_tensor_values

_TO_CHANNELS_LAST, _TO_CHANNELS_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)


def quantize_graph(graph: bytes, images: Iterable[NDArray[Any]]) -> bytes:
    """Return a vessel network's float `graph` with static INT8 weights and activations.

    Parameters
    ----------
    graph : bytes
    images : iterable of (row, col) float arrays
        Standardized frames, with sides that are multiples of 32, that set the activations' ranges.

    Returns
    -------
    bytes
    """
    model = onnx.load_from_string(graph)
    _remove_weight_casts(model.graph)
    convolutions = [node.name for node in model.graph.node if node.op_type == "Conv"]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "network.onnx")
        quantization.quant_pre_process(
            model, path, skip_optimization=True, skip_symbolic_shape=True
        )
        quantization.quantize_static(
            path,
            path,
            _CalibrationReader(images),
            op_types_to_quantize=["Conv", "Add", "Relu", "Resize"],
            # These two are as fast in float32, and keep faint contrast and smooth logits.
            nodes_to_exclude=[convolutions[0], convolutions[-1]],
            per_channel=True,
            # With 8-bit weights, sums saturate on x86 processors without VNNI.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        model = onnx.load(path)
    _replace_slow_operators(model.graph)
    return bytes(model.SerializeToString())


class _CalibrationReader(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, images: Iterable[NDArray[Any]]) -> None:
        self._inputs = ({"image": image[None, None].astype(np.float32)} for image in images)

    def get_next(self) -> dict[str, NDArray[Any]] | None:
        return next(self._inputs, None)


def _remove_weight_casts(graph: onnx.GraphProto) -> None:
    """Replace each float16 initializer and its Cast node by a float32 initializer."""
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for node in list(graph.node):
        if node.op_type == "Cast" and (tensor := tensors.get(node.input[0])):
            tensor.name = node.output[0]
            set_tensor_values(tensor, numpy_helper.to_array(tensor).astype(np.float32))
            graph.node.remove(node)


def _replace_slow_operators(graph: onnx.GraphProto) -> None:
    """Rewrite the upsampling of `graph` as block copies, with an identical result.

    onnxruntime's Resize and DepthToSpace move one element at a time on one thread, which takes a
    sixth of the narrow network's time. Its INT8 convolutions are channels-last, so it cancels
    the transposes that are added here against its own.
    """
    producers = {name: node for node in graph.node for name in node.output}
    output_count = graph.output[0].type.tensor_type.shape.dim[1].dim_value
    nodes: list[onnx.NodeProto] = []
    for node in graph.node:
        producer = producers.get(node.input[0]) if node.input else None
        if node.op_type == "QuantizeLinear" and producer and producer.op_type == "Resize":
            # Resize lies between a DequantizeLinear and a QuantizeLinear of the same scale.
            nodes += _create_upsampling(producers[producer.input[0]].input[0], node.output[0])
        elif node.op_type == "DepthToSpace" and output_count == 1:
            nodes += _create_pixel_shuffle(node.input[0], node.output[0], graph.input[0].name)
        elif node.op_type != "Resize":
            nodes.append(node)
    del graph.node[:]
    graph.node.extend(nodes)


def _create_upsampling(source: str, target: str) -> list[onnx.NodeProto]:
    """Return the nodes that repeat each pixel of the tensor `source` 2 × 2 times."""
    pixels, cols, rows, factors, shape, new_shape, result = (f"{target}.{i}" for i in range(7))
    return [
        make_node("Transpose", [source], [pixels], perm=_TO_CHANNELS_LAST),
        make_node("Concat", [pixels, pixels], [cols], axis=3),
        make_node("Concat", [cols, cols], [rows], axis=2),
        make_node("Constant", [], [factors], value_ints=[1, 2, 2, 1]),
        make_node("Shape", [pixels], [shape]),
        make_node("Mul", [shape, factors], [new_shape]),
        make_node("Reshape", [rows, new_shape], [result]),
        make_node("Transpose", [result], [target], perm=_TO_CHANNELS_FIRST),
    ]


def _create_pixel_shuffle(source: str, target: str, image: str) -> list[onnx.NodeProto]:
    """Return the nodes that interleave the 4 channels of `source` into the shape of `image`."""
    pixels, block_shape, blocks, rows, shape = (f"{target}.{i}" for i in range(5))
    return [
        make_node("Transpose", [source], [pixels], perm=_TO_CHANNELS_LAST),
        make_node("Constant", [], [block_shape], value_ints=[0, 0, 0, 2, 2]),
        make_node("Reshape", [pixels, block_shape], [blocks]),
        make_node("Transpose", [blocks], [rows], perm=(0, 1, 3, 2, 4)),
        make_node("Shape", [image], [shape]),
        make_node("Reshape", [rows, shape], [target]),
    ]
