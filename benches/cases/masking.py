"""Masking."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benches.cases._peers import with_peers
from itvcore._bench.case import THREADS, Call, Case, Contender
from itvcore._bench.cases import data, masking
from itvcore._bench.cases.contenders import as_numpy


def cases(quick: bool) -> Iterator[Case]:
    for case in masking.cases(quick):
        if case.name.startswith("log_softmax/"):
            shape = int(case.items), int(case.name.rpartition("x")[2])
            peer = partial(Contender, role="peer", needs=("onnx", "onnxruntime"), answer=as_numpy)
            case = with_peers(
                case,
                peer("onnxruntime", partial(_log_softmax, shape, True)),
                peer("onnxruntime, masked before", partial(_log_softmax, shape, False)),
            )
        yield case


def _log_softmax(shape: tuple[int, int], masks: bool) -> Call:
    """Without `masks` it gets scores that hold -inf already, and so does less than the others."""
    import onnx
    import onnxruntime

    scores, allowed = data.batch(*shape)
    # Where branches on every label; this arithmetic gives +inf or -inf.
    masked = """
        signs = Cast <to = 1> (allowed)
        half = Constant <value_float = 0.5> ()
        infinity = Constant <value_float = inf> ()
        centred = Sub(signs, half)
        limits = Mul(centred, infinity)
        masked = Min(scores, limits)
    """
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 20]>
        graph (float[N, K] scores, bool[N, K] allowed) => (float[N, K] out) {{
            {masked if masks else "masked = Identity(scores)"}
            out = LogSoftmax(masked)
        }}
    """)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    scores, out = scores if masks else np.where(allowed, scores, -np.inf), np.ones_like(scores)
    binding = session.io_binding()
    binding.bind_cpu_input("scores", scores)
    binding.bind_cpu_input("allowed", allowed)
    binding.bind_output("out", "cpu", 0, out.dtype, shape, out.ctypes.data)

    def call(keep_alive=(scores, allowed)) -> np.ndarray:
        session.run_with_iobinding(binding)
        return out

    return call
