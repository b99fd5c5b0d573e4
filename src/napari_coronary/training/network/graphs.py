"""Conversion between PyTorch networks and ONNX graphs."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from torch import Tensor, nn

from napari_coronary.training.network.architectures import ARCHITECTURES, Cascade
from napari_coronary.training.network.layers import fold_batch_norm

_OPSET_VERSION = 20


def trace_graph(
    module: nn.Module,
    example: Tensor,
    dynamic_axes: Sequence[int],
    output_names: Sequence[str] = ("logits",),
) -> bytes:
    """Return the ONNX graph of `module` on an input like `example`, of any size on `dynamic_axes`.

    The graph has one initializer per parameter, under the parameter's name.
    """
    file = io.BytesIO()
    with warnings.catch_warnings():
        # Unlike its successor, the tracing exporter needs no further package.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            module,
            (example,),
            file,  # type: ignore[arg-type]
            input_names=["image"],
            output_names=list(output_names),
            dynamic_axes={
                name: {axis: f"{name}_{axis}" for axis in dynamic_axes}
                for name in ("image", *output_names)
            },
            opset_version=_OPSET_VERSION,
            do_constant_folding=False,
            keep_initializers_as_inputs=True,  # otherwise equal parameters are merged
            dynamo=False,
        )
    model = onnx.load_from_string(file.getvalue())
    del model.graph.input[1:]
    return bytes(model.SerializeToString())


def export_graph(network: nn.Module) -> bytes:
    """Return `network` as an ONNX graph, after folding its batch normalization in place.

    `load_network` reads it back. The weights are stored as float16 and cast to float32 on loading.
    """
    fold_batch_norm(network.cpu())
    output_names = ["logits", "class_logits"] if isinstance(network, Cascade) else ["logits"]
    traced = trace_graph(network, torch.zeros(1, 1, 64, 64), (2, 3), output_names)
    model = onnx.load_from_string(traced)
    names = [tensor.name for tensor in model.graph.initializer]
    for node in model.graph.node:
        node.input[:] = [f"{name}.float" if name in names else name for name in node.input]
    for tensor in model.graph.initializer:
        set_tensor_values(tensor, numpy_helper.to_array(tensor).astype(np.float16))
        cast = helper.make_node("Cast", [tensor.name], [f"{tensor.name}.float"], to=tensor.FLOAT)
        model.graph.node.insert(0, cast)
    return bytes(model.SerializeToString())


def load_network(graph: bytes, architecture: str) -> nn.Module:
    """Return the PyTorch network that a float `graph` was exported from.

    Raises
    ------
    ValueError
        If `architecture` is unknown, or the initializers of `graph` do not match it.
    """
    if architecture not in ARCHITECTURES:
        raise ValueError(f"architecture must be in {list(ARCHITECTURES)}, got {architecture!r}.")
    network = ARCHITECTURES[architecture]()
    fold_batch_norm(network)
    tensors = onnx.load_from_string(graph).graph.initializer
    weights = {tensor.name: torch.tensor(numpy_helper.to_array(tensor)) for tensor in tensors}
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise ValueError(f"The weights do not match architecture {architecture!r}.") from error
    return network


def replace_weights(graph: bytes, network: nn.Module) -> bytes:
    """Return `graph` with the weights of `network`, which `load_network` made from it."""
    model, weights = onnx.load_from_string(graph), network.state_dict()
    for tensor in model.graph.initializer:
        dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
        set_tensor_values(tensor, weights[tensor.name].cpu().numpy().astype(dtype))
    return bytes(model.SerializeToString())


def set_tensor_values(tensor: onnx.TensorProto, values: NDArray[Any]) -> None:
    """Replace the values of `tensor`, and their dtype, in place."""
    tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
