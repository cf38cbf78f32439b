"""A network's ONNX graph, which the embedded runner fills with weights. Writing one needs torch; running it does not.

The graph holds no weights, but names them as the weights' file does. So one graph serves all weights of the same sizes.
"""

import gzip
import warnings
from io import BytesIO
from pathlib import Path

import onnx
import torch

from screening.models.building import load
from screening.models.network import Network
from screening.models.presets import Name
from screening.models.weights import graph_name

OPSET = 17


def write_graph(name: Name, weights: Path) -> Path:
    """Write the graph for these weights beside them. gzip's checksum later shows any damage to it."""
    network = load(name, weights)
    model = _traced(network)
    tensors = network.state_dict()
    for key in [each.name for each in model.graph.input[1:]]:
        blank = model.graph.initializer.add(name=key, dims=tensors[key].shape, data_type=onnx.TensorProto.FLOAT)
        blank.data_location = onnx.TensorProto.EXTERNAL
        blank.external_data.add(key="location", value=key)
    del model.graph.input[1:]
    path = weights.with_name(graph_name(weights, name))
    partial = path.with_suffix(".partial")
    partial.write_bytes(gzip.compress(model.SerializeToString(), mtime=0))
    return partial.replace(path)


def _traced(network: Network) -> onnx.ModelProto:
    """Trace the network for one picture. The weights are inputs too, so that none is folded into another."""
    side, graph = network.sizes.pixels, BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            (torch.zeros(1, side, side, 3, dtype=torch.uint8),),
            graph,  # type: ignore[arg-type]
            input_names=["pictures"],
            opset_version=OPSET,
            dynamo=False,
            export_params=False,
            keep_initializers_as_inputs=True,
            do_constant_folding=False,
        )
    return onnx.load_from_string(graph.getvalue())
