import re
import subprocess
import sys

import nbclient
import nbformat
import pytest


def shortened(code):
    return re.sub(r'time="\w+"|trials=\d+', "trials=4", code)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_examples_run(root, page):
    blocks = re.findall(r"```python\n(.*?)```", (root / page).read_text(), re.DOTALL)
    run = subprocess.run([sys.executable, "-c", shortened("\n".join(blocks))], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "Outputs       match" in run.stdout


def test_the_notebook_shows_progress_a_chart_and_a_table(root):
    notebook = nbformat.read(root / "examples/tuning.ipynb", 4)
    for cell in notebook.cells:
        cell.source = shortened(cell.source)
    nbclient.NotebookClient(notebook, timeout=600).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = "".join(output.get("text") or output.data.get("text/html", "") for output in outputs)
    assert all(part in shown for part in ["Done: 100%", "<svg", "<circle", "GFLOP/s", "<table"])
