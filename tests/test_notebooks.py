import nbformat
import pytest
from nbclient import NotebookClient

from asrlab.paths import NOTEBOOKS


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_alone_with_pictures_and_no_warning(path, tmp_path, monkeypatch, request):
    if not request.config.getoption("--full-course"):
        monkeypatch.setenv("ASRLAB_STEPS", "20")
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 3
    verdicts = [output["data"]["text/plain"] for output in outputs if "data" in output]
    assert sum(text == "✓ Right." for text in verdicts) >= 3 and not any(
        text.startswith(("✗", "○")) for text in verdicts
    )
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
