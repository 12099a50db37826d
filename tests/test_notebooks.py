"""The notebooks assert what their prose says, so running them tests it."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


@pytest.mark.slow
@each_notebook
def test_notebook_runs(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    kinds = {kind for output in outputs(notebook) for kind in output.get("data", ())}
    assert kinds & {"image/png", "image/svg+xml"}
    assert not list(tmp_path.iterdir())


@each_notebook
def test_notebook_is_saved_with_clean_outputs(path):
    notebook = nbformat.read(path, as_version=4)
    numbers = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert numbers == list(range(1, len(numbers) + 1))
    assert not [o for o in outputs(notebook) if "ename" in o or o.get("name") == "stderr"]
    assert not re.search(r"(from|import) bpd_exact\.|site-packages", path.read_text("utf-8"))


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]
