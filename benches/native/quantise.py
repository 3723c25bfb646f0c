"""Makes int8 copies of image models with ONNX Runtime's quantiser, for networks.py.

They are in QDQ form, with u8 activations and i8 weights that have a scale for each channel. The weights keep to
seven bits, as ONNX Runtime advises on processors without VNNI, where its sums would otherwise saturate.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from onnxruntime import quantization

import models

CALIBRATION_INPUTS = 4


class Inputs(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, model: models.Model) -> None:
        rng = np.random.default_rng(2)
        self.left = [
            {name: rng.standard_normal(x.shape, np.float32) for name, x in model.inputs.items()}
            for _ in range(CALIBRATION_INPUTS)
        ]

    def get_next(self) -> dict[str, Any] | None:
        return self.left.pop() if self.left else None


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    options.add_argument("models", nargs="+", type=Path, metavar="MODEL.onnx")
    options.add_argument("--out", type=Path, required=True, metavar="FOLDER")
    arguments = options.parse_args()
    for source in arguments.models:
        model, path = models.prepare(source, arguments.out), arguments.out / f"{source.stem}_int8.onnx"
        quantization.quant_pre_process(model.path, path, skip_symbolic_shape=True)
        quantization.quantize_static(
            path,
            path,
            Inputs(model),
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        print(path)


if __name__ == "__main__":
    main()
