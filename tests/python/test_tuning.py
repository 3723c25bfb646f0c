import _thread
import json
import shutil

import numpy as np
import pandas
import pytest
import torch

import stormdrop

SMALL = {"M": 16, "N": 16, "K": 16}


class Branches(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.drop, self.dense = torch.nn.Embedding(50, 8), torch.nn.Dropout(), torch.nn.Linear(8, 5)

    def forward(self, ids, scale):
        scores = self.dense(self.drop(self.words(ids))) * scale
        return scores, scores.argmax(-1)


def test_a_module_of_any_length_matches_pytorch_and_resumes_with_its_trials():
    torch.manual_seed(0)
    module, inputs = Branches(), {"scale": torch.rand(5), "ids": torch.arange(6)}
    options = {"dynamic_shapes": {"ids": {0: "tokens"}, "scale": None}, "sizes": {"tokens": (1, 7)}}
    first = stormdrop.tune(module, inputs, trials=5, **options)
    assert module.training and module.drop.training
    result = stormdrop.tune(module, inputs, trials=7, **options)
    table = pandas.DataFrame(result.trials)
    assert result.out == first.out and table.replayed.tolist() == [True] * 5 + [False] * 2
    assert table.task.min() == 1 and (table.seconds > 0).all()

    kernel, ids = stormdrop.load(result), torch.tensor([49, 0, 7])
    (scores, best), outputs = module.eval()(ids, inputs["scale"]), kernel(ids, inputs["scale"])
    assert torch.allclose(outputs["output_0"], scores, atol=1e-5) and outputs["output_1"].tolist() == best.tolist()
    with pytest.raises(stormdrop.InputError, match="`ids` holds 50"):
        kernel(ids + 1, inputs["scale"])

    comparison = stormdrop.compare(result, (ids, inputs["scale"]), rounds=2)
    assert comparison.errors["output_0"] < 1e-5 and comparison.speedup > 0
    # The model's file changes, and its export does not.
    bias = module.dense.bias.detach().numpy()
    for file in [*result.model.parent.glob("model.onnx*")]:
        file.write_bytes(file.read_bytes().replace(bias.tobytes(), (bias + 1).tobytes()))
    with pytest.raises(stormdrop.MismatchError, match="`output_0` differs"):
        stormdrop.compare(result, (ids, inputs["scale"]))


def test_a_decoder_keeps_its_cache(root):
    case = json.loads((root / "tests/common/decoder/case.json").read_text())
    model = shutil.copy(root / "tests/common/decoder/model.onnx", "-decoder.onnx")
    result = stormdrop.tune(model, context=case["context"], trials=0)
    kernel = stormdrop.load(result)
    for _ in range(2):
        for run in case["runs"]:
            assert np.allclose(kernel([run["tokens"]])["logits"].ravel(), run["logits"], atol=1e-3)
        with pytest.raises(stormdrop.InputError, match="would pass the context"):
            kernel([[1]])
        kernel.reset()
    assert stormdrop.compare(result, np.array([[3, 1, 2]]), rounds=2).errors["logits"] < 1e-4


def test_an_interrupt_gives_the_best_so_far():
    def interrupt(trial):
        if trial["number"] == 3:
            _thread.interrupt_main()

    result = stormdrop.tune("matmul", sizes=SMALL, trials=100_000, on_trial=interrupt)
    assert result.report["stop"] == "requested" and len(result.trials) == result.report["trials"]
    assert (result.out / "kernel.c").exists()


def test_a_callbacks_exception_ends_the_tuning_and_loses_no_trial():
    with pytest.raises(ZeroDivisionError):
        stormdrop.tune("matmul", sizes=SMALL, trials=100_000, on_trial=lambda trial: 1 / (2 - trial["number"]))
    assert stormdrop.tune("matmul", sizes=SMALL, trials=200, time=0.01).report["resumed"] >= 1


def test_options_reach_the_command_line(capsys):
    a = np.ones((16, 16), "f4")
    options = {"sizes": SMALL, "schedule": {"registers.C.i": 2}, "inputs": {"A": a, "B": a}, "threads": 1}
    result = stormdrop.tune("matmul", expected={"C": 16 * a}, progress=True, **options)
    assert result.best.parameters["registers.C.i"] == 2 and result.best.verdict == "passed"
    assert result.throughput.operations == pytest.approx(2 * 16**3 / result.best.seconds)
    assert "Done" in capsys.readouterr().err
    with pytest.raises(stormdrop.Error, match="nothing was exported"):
        stormdrop.tune("matmul", expected={"C": a}, **options)
    with pytest.raises(stormdrop.InputError, match="only a model"):
        stormdrop.compare(result, options["inputs"])


def test_a_templates_text_takes_its_files_and_is_escaped_in_a_notebook():
    text = """//! tune T = float, double
    //! buffer y = f32("<b>.bin")
    void halve(float *y) { *y /= (T)2; }"""
    result = stormdrop.tune(text, files={"<b>.bin": np.float32(3).tobytes()}, out="<script>")
    assert sorted(trial["parameters.T"] for trial in result.trials) == ["double", "float"]
    assert "&lt;script&gt;" in result._repr_html_() and "<script>" not in result._repr_html_()


@pytest.mark.parametrize(
    ("workload", "options", "cause"),
    [
        ("input x[4]\noutput y[i < 4] = z[i]", {}, r"(?s)`z`.* workload:2:"),
        ("missing.onnx", {}, "missing.onnx"),
        ("matmull", {}, "neither a file nor a built-in"),
        ("matmul", {"trials": -1}, "invalid value '-1' for '--trials"),
        ("matmul", {"device": "tpu"}, "no device `tpu`"),
        (torch.nn.ReLU(), {}, "needs example inputs"),
    ],
)
def test_bad_input_is_an_exception_with_its_cause(workload, options, cause):
    with pytest.raises(stormdrop.InputError, match=cause):
        stormdrop.tune(workload, **options)
