"""Checks four pretrained transformers, as each of PyTorch's exporters writes them by default, against ONNX Runtime.

Needs `cargo build --release` and requirements-transformers.txt, and downloads the models from Hugging Face. Exports
are kept in --models, and so is each result until the binary changes, so the same command resumes.
"""

import argparse
import hashlib
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

MODELS = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "distilgpt2": "distilbert/distilgpt2",
    "vit": "google/vit-base-patch16-224",
    "dinov2": "facebook/dinov2-small",
}
EXPORTERS = ["dynamo", "torchscript"]
# Of unequal lengths, so that the second is padded.
SENTENCES = ["A storm explores the whole valley, and then one raindrop runs down to its lowest point.", "It rains."]
# Of the output's largest magnitude.
TOLERANCE = 1e-4


def pretrained(name: str) -> tuple[Any, dict[str, Any]]:
    """The model, and its inputs by name."""
    # Imported late: they are slow to load, and a kept export needs neither.
    import torch
    import transformers

    heads = {"distilgpt2": transformers.AutoModelForCausalLM, "vit": transformers.AutoModelForImageClassification}
    model = heads.get(name, transformers.AutoModel).from_pretrained(MODELS[name]).eval()
    model.config.use_cache = False
    if model.main_input_name == "pixel_values":
        return model, {"pixel_values": torch.from_numpy(picture())}
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODELS[name])
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return model, dict(tokenizer(SENTENCES, padding=True, return_tensors="pt"))


def picture() -> NDArray[np.float32]:
    """Waves under noise, in the range of a normalised photograph."""
    channel, y, x = np.indices((3, 224, 224))
    waves = np.sin(x / (9 + 4 * channel)) * np.cos(y / (23 - 5 * channel))
    return np.asarray(waves + np.random.default_rng(0).normal(0, 0.2, waves.shape), np.float32)[None]


def export(name: str, exporter: str, folder: Path) -> None:
    import torch

    model, inputs = pretrained(name)

    class Positional(torch.nn.Module):  # type: ignore[misc]
        """The older exporter passes every argument by position, which these models do not allow for."""

        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *tensors: Any) -> Any:
            return self.model(**dict(zip(inputs, tensors, strict=True))).to_tuple()

    with torch.no_grad():
        names = {"input_names": list(inputs), "output_names": list(model(**inputs))}
    (folder / "inputs").mkdir(parents=True, exist_ok=True)
    path, arrays = folder / "model.onnx", {port: tensor.numpy() for port, tensor in inputs.items()}
    torch.onnx.export(Positional().eval(), tuple(inputs.values()), path, dynamo=exporter == "dynamo", **names)
    outputs = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, arrays)
    for port, array in arrays.items():
        np.save(folder / f"inputs/{port}.npy", array)
    # Renamed last, since it marks the export as complete.
    (partial := folder / "expected.partial").mkdir(exist_ok=True)
    for port, array in zip(names["output_names"], outputs, strict=True):
        np.save(partial / f"{port}.npy", array)
    partial.rename(folder / "expected")


def census(folder: Path) -> str:
    """The opset, and how many there are of each operator, and of each type of cast and constant."""
    model, type_name = onnx.load(folder / "model.onnx", load_external_data=False), onnx.TensorProto.DataType.Name
    counts = Counter(f"initializer({type_name(tensor.data_type)})" for tensor in model.graph.initializer)
    for node in model.graph.node:
        types = [each.i or each.t.data_type for each in node.attribute if each.name in ("to", "value")]
        counts[node.op_type + "".join(f"({type_name(element)})" for element in types)] += 1
    opsets = ", ".join(f"{opset.domain or 'opset'} {opset.version}" for opset in model.opset_import)
    return f"{folder.name}, {opsets}: " + ", ".join(f"{count} {kind}" for kind, count in sorted(counts.items()))


def run(binary: Path, folder: Path, device: str) -> str | None:
    """Leaves the outputs in the device's folder, or gives the last line of what went wrong."""
    work, digest = folder / device, hashlib.sha256(binary.read_bytes()).hexdigest()
    done_by = work / "binary.sha256"
    if done_by.exists() and done_by.read_text() == digest:
        return None
    shutil.rmtree(work, ignore_errors=True)
    inputs = [f"--input={path.stem}={path}" for path in (folder / "inputs").iterdir()]
    for arguments in (
        ["tune", str(folder / "model.onnx"), f"--device={device}", "--trials=0", f"--out={work}/export"],
        ["run", f"{work}/export", *inputs, f"--out={work}/results"],
    ):
        done = subprocess.run([binary, *arguments], capture_output=True, text=True)
        if done.returncode:
            return f"`{arguments[0]}` exited with {done.returncode}: " + done.stderr.strip().rpartition("\n")[2]
    done_by.write_text(digest)
    return None


def error(found: NDArray[Any], expected: NDArray[Any]) -> float:
    """As a share of the scale. It is NaN if any element is."""
    return float(np.abs(found - expected).max() / np.abs(expected).max()) if found.shape == expected.shape else np.inf


def rows(binary: Path, folder: Path, device: str) -> list[list[str]]:
    if failure := run(binary, folder, device):
        return [[folder.name, device, "", "", failure]]
    paths = sorted((folder / "expected").iterdir())
    errors = {path.stem: error(np.load(folder / device / "results" / path.name), np.load(path)) for path in paths}
    return [
        [folder.name, device, port, f"{share:.1e}", "right" if share <= TOLERANCE else "wrong"]
        for port, share in errors.items()
    ]


def main() -> None:
    here = Path(__file__).resolve().parent
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", action="append", choices=MODELS, help="[default: all]")
    parser.add_argument("--exporter", action="append", choices=EXPORTERS, help="[default: both]")
    parser.add_argument("--device", action="append", choices=["cpu", "webgpu", "cuda"], help="[default: cpu]")
    parser.add_argument("--models", type=Path, default=here / "logs/transformers")
    parser.add_argument("--binary", type=Path, default=here.parents[1] / "target/release/stormdrop")
    parser.add_argument("--operators", action="store_true", help="only exports, and counts each export's operators")
    arguments, cells = parser.parse_args(), []
    for name in arguments.only or MODELS:
        for exporter in arguments.exporter or EXPORTERS:
            folder = arguments.models / f"{name}-{exporter}"
            if not (folder / "expected").exists():
                export(name, exporter, folder)
            if arguments.operators:
                print(census(folder), flush=True)
            else:
                cells += [
                    row for device in arguments.device or ["cpu"] for row in rows(arguments.binary, folder, device)
                ]
    if cells:
        for row in [["Model", "Device", "Output", "Error", "Verdict"], ["---"] * 5, *cells]:
            print(f"| {' | '.join(row)} |")
    if any(row[-1] != "right" for row in cells):
        raise SystemExit(f"not every output is within {TOLERANCE:g} of its scale")


if __name__ == "__main__":
    main()
