"""From a control's event to the widget's new pixels, in JupyterLab under headless Chromium.

    python benchmarks/widgets.py

A time ends when the canvases hold the new picture; the screen shows it at its next refresh.
"""

import statistics
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from jupyter_lab import run_cells, serve

PEER = """
@ipywidgets.interact(chunk=(1, 32))
def peer(chunk=6):
    plt.imshow(asrlab.Context(chunk, 12).mask(48))
    plt.show()
"""
SETUP = """
import asrlab, ipywidgets, matplotlib.pyplot as plt, torch
from asrlab import views
minute = torch.cat([asrlab.load_audio(one.audio) for one in asrlab.load_corpus("demos").utterances])[:960_000]
"""
# Each cell, the slider to move, and what that takes.
MOVES = [
    ("views.StreamingWindow()", "chunk", "the model runs again"),
    ("views.MaskView()", "chunk", "a mask"),
    ("views.AttentionExplorer()", "head", "another head"),
    ("views.StreamPlayer()", "chunk", "the model runs again"),
    ("views.AlignmentViewer()", "table", "another table"),
    ("views.TriggerViewer()", "decoder", "a search"),
    ("views.SuppressionViewer()", "gamma", "the model runs again"),
    ("views.BlockBuilder()", "kernel", "another encoder"),
    ("views.BeamStepper()", "step", "another step"),
    ("views.TokenStepper()", "beam", "a search"),
    ("views.LmWeigher()", "bonus", "another ranking"),
    ("views.StreamingWindow(None, minute)", "chunk", "the model runs on 60 s"),
    ("views.AttentionExplorer(None, minute)", "head", "another head of 60 s"),
]
# Stops are taken in order and each once, so that no result is one that was kept.
MOVE = """async (view, name) => {
  const input = view.querySelector(`[data-control=${name}]`), times = [], start = +input.value;
  for (let stop = 0; stop <= Math.min(9, input.options ? input.options.length - 1 : input.max); stop++) {
    if (stop === start) continue;
    await new Promise((resolve) => setTimeout(resolve, 200));
    const began = performance.now();
    const painted = new Promise((done) => view.addEventListener("asrlab-painted", done, { once: true }));
    input.value = stop;
    input.dispatchEvent(new Event("input"));
    await painted;
    for (const canvas of view.querySelectorAll("figure > canvas"))
      canvas.getContext("2d").getImageData(0, 0, 1, 1);
    times.push(performance.now() - began);
  }
  return times;
}"""
IN_PAGE = """(view, what) => [...Array(20).keys()].map((n) => {
  const canvas = [...view.querySelectorAll("figure > canvas")].at(-1), box = canvas.getBoundingClientRect();
  const audio = view.querySelector("audio");
  audio.currentTime = 0.2 * n + 0.1;
  const began = performance.now();
  const place = { clientX: box.x + 150 + 9 * n, clientY: box.y + 200 };
  if (what === "hover") canvas.dispatchEvent(new PointerEvent("pointermove", place));
  else audio.onseeked();
  canvas.getContext("2d").getImageData(0, 0, 1, 1);
  return performance.now() - began;
})"""
MOVE_PEER = """async (cell) => {
  const slider = cell.querySelector(".noUi-target").noUiSlider, times = [];
  const source = () => cell.querySelector("img")?.src;
  for (const chunk of [1, 2, 3, 4, 8, 12, 16, 24, 32]) {
    await new Promise((resolve) => setTimeout(resolve, 300));
    const [before, began] = [source(), performance.now()];
    const changed = new Promise((done) =>
      new MutationObserver(() => source() && source() !== before && done())
        .observe(cell, { childList: true, subtree: true, attributes: true }));
    slider.set(chunk);
    await changed;
    await cell.querySelector("img").decode();
    times.push(performance.now() - began);
  }
  return times;
}"""


def report(name: str, times: list[float]) -> None:
    print(f"{name}: median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms", flush=True)


if __name__ == "__main__":
    cells = [SETUP, *(cell for cell, _, _ in MOVES), PEER]
    with (
        tempfile.TemporaryDirectory() as name,
        serve(Path(name)) as address,
        run_cells(address, Path(name), cells) as page,
    ):
        views = page.locator(".asrlab-view").all()
        for view, (cell, control, what) in zip(views, MOVES, strict=True):
            view.scroll_into_view_if_needed()
            report(f"{cell}, {what}", view.evaluate(MOVE, control))
        for index, what in [(2, "hover"), (2, "playhead"), (3, "playhead"), (-1, "hover")]:
            views[index].scroll_into_view_if_needed()
            report(f"{MOVES[index][0]}, {what}", views[index].evaluate(IN_PAGE, what))
        peer = page.locator(".jp-Cell", has_text="def peer")
        peer.scroll_into_view_if_needed()
        report("ipywidgets.interact and matplotlib, a mask", peer.evaluate(MOVE_PEER))
