"""Tunes whole networks on this machine's NVIDIA GPU, and races their exports against PyTorch, all in CUDA graphs.

Needs what gpu.py does. A finished tuning is reused, so use a new --logs after changing Stormdrop.
"""

from functools import partial
from pathlib import Path

import cuda_export
import frameworks
import models
import networks
import pytorch_peer
from contender import Contender, Ready
from models import Model
from race import race_here
from report import TUNED, UNTUNED, Row, table


def export(model: Model, folder: Path) -> Ready:
    return cuda_export.export(folder, model.inputs.values(), None, model.expected.shape)


def pytorch(model: Model, tf32: bool) -> Ready:
    run, inputs = frameworks.torch_call(model, "cuda")
    return pytorch_peer.replayed(partial(run, *inputs), tf32)


def main() -> None:
    arguments = networks.parser(__doc__).parse_args()
    rows = []
    for path in arguments.models:
        model = models.prepare(path, arguments.logs)
        untuned, best = networks.both_exports(model, "cuda", arguments)
        contenders: dict[str, Contender] = {
            TUNED: partial(export, model, best),
            UNTUNED: partial(export, model, untuned),
            "PyTorch: f32": partial(pytorch, model, False),
            "PyTorch: TF32": partial(pytorch, model, True),
        }
        row = Row(model.name, {}, {}, race_here(contenders, model.expected, arguments.rounds))
        rows.append([model.name, *map(row.cell, contenders)])
        print(table(["Model, in ms", *contenders], rows), flush=True)


if __name__ == "__main__":
    main()
