"""Time asrlab.losses against torch and torchaudio, and write the tables of docs/performance.md.

python benchmarks/losses.py cpu      # or cuda: measure, save losses-DEVICE.json here, update the page
python benchmarks/losses.py page     # only update the page from the saved results
"""

import argparse
import json
import re
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate, groupby
from pathlib import Path
from statistics import median
from typing import Any

import torch
import torchaudio
from torch import Tensor, nn
from torch.nn import functional
from torch.profiler import ProfilerActivity, profile

from asrlab import losses

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "performance.md"
HIDDEN = 512
Shape = tuple[int, int, int, int]  # B, T, U, V
Step = Callable[[], Tensor]
Row = dict[str, Any]

FRAME_SHAPES = [
    (8, 100, 20, 32), (16, 200, 50, 256), (32, 400, 100, 256), (32, 450, 200, 32), (16, 500, 100, 5000),
    (64, 800, 150, 1024), (32, 1500, 400, 32),
]  # fmt: skip
NODE_SHAPES = {
    "cpu": [(8, 100, 20, 32), (8, 200, 50, 256), (64, 100, 20, 128), (8, 600, 150, 32), (8, 100, 20, 5000)],
    "cuda": [
        (8, 100, 20, 32), (8, 200, 50, 256), (32, 400, 100, 256), (64, 300, 60, 500), (16, 500, 100, 1024),
        (8, 1500, 400, 32), (8, 250, 50, 5000),
    ],
}  # fmt: skip


def batch(shape: Shape, device: str) -> tuple[Tensor, Tensor, Tensor]:
    """Random targets. Frames and labels fall together, evenly, from the full size to half of it."""
    size, frames, length, classes = shape
    share = torch.linspace(1, 0.5, size)[torch.randperm(size)]
    parts = torch.randint(1, classes, (size, length)), share * frames, share * length
    return tuple(part.to(device, torch.int32) for part in parts)


def with_backward(loss: Step, *inputs: Tensor) -> Step:
    def step() -> Tensor:
        value = loss()
        torch.autograd.grad(value, inputs)
        return value.detach()

    return step


def rnnt(shape: Shape, device: str) -> tuple[Step, Step]:
    size, frames, length, classes = shape
    logits = torch.randn(size, frames, length + 1, classes, device=device, requires_grad=True)
    rest = batch(shape, device)
    return (
        with_backward(lambda: losses.rnnt_loss(logits, *rest), logits),
        with_backward(lambda: torchaudio.functional.rnnt_loss(logits, *rest, blank=0), logits),
    )


def joiner(shape: Shape, device: str, half: bool = False) -> tuple[Step, Step]:
    size, frames, length, classes = shape
    encoded, predicted = (
        torch.randn(size, n, HIDDEN, device=device).requires_grad_() for n in (frames, length + 1)
    )
    output, rest = nn.Linear(HIDDEN, classes, device=device), batch(shape, device)

    @torch.autocast(device, torch.bfloat16, enabled=half)
    def ours() -> Tensor:
        return losses.joiner_loss(encoded, predicted, output, *rest)

    @torch.autocast(device, torch.bfloat16, enabled=half)
    def peer() -> Tensor:
        a, b = (x.bfloat16() if half else x for x in (encoded, predicted))
        return torchaudio.functional.rnnt_loss(
            output((a[:, :, None] + b[:, None]).tanh()).float(), *rest, blank=0
        )

    inputs = encoded, predicted, *output.parameters()
    return with_backward(ours, *inputs), with_backward(peer, *inputs)


def pruned(shape: Shape, device: str) -> tuple[Step, Step]:
    """A band of 5, with its cheap joiner, against our own exact loss."""
    size, frames, length, classes = shape
    sides = [torch.randn(size, n, HIDDEN, device=device).requires_grad_() for n in (frames, length + 1)]
    layers = nn.ModuleList(nn.Linear(HIDDEN, classes, device=device) for _ in range(3))
    rest = batch(shape, device)

    def ours() -> Tensor:
        halves = layers[1](sides[0]), layers[2](sides[1])
        parts = losses.pruned_loss(*sides, layers[0], *rest, simple_logits=halves)
        return parts.pruned + 0.5 * parts.simple

    return (
        with_backward(ours, *sides, *layers.parameters()),
        with_backward(lambda: losses.joiner_loss(*sides, layers[0], *rest), *sides, *layers[0].parameters()),
    )


def ctc(shape: Shape, device: str) -> tuple[Step, Step]:
    logits = torch.randn(shape[0], shape[1], shape[3], device=device, requires_grad=True)
    targets, *sizes = rest = batch(shape, device)
    on_host = [x.cpu() for x in sizes]  # where torch wants them

    def peer() -> Tensor:
        return functional.ctc_loss(logits.log_softmax(-1).transpose(0, 1), targets, *on_host, reduction="sum")

    return with_backward(lambda: losses.ctc_loss(logits, *rest, reduction="sum"), logits), with_backward(
        peer, logits
    )


def align(shape: Shape, device: str) -> tuple[Step, Step]:
    scores = torch.randn(shape[0], shape[1], shape[3], device=device).log_softmax(-1)
    targets, frames, lengths = batch(shape, device)
    rows = [(scores[b : b + 1, : frames[b]], targets[b : b + 1, : lengths[b]]) for b in range(shape[0])]
    return (
        lambda: losses.forced_align(scores, targets, frames, lengths)[0, : rows[0][0].shape[1]],
        lambda: [torchaudio.functional.forced_align(*row)[0][0] for row in rows][0],  # noqa: RUF015
    )


def milliseconds(step: Step, device: str) -> float:
    """The median of at least three runs, and of as many as fit in 0.3 s."""
    # On one thread, processor time is what a quiet machine's clock would show, whatever else is running.
    clock = time.process_time if device == "cpu" and torch.get_num_threads() == 1 else time.perf_counter
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.3:
        start = clock()
        step()
        torch.get_device_module(device).synchronize()
        times.append(clock() - start)
    return 1000 * median(times)


def replayed(step: Step) -> Step:
    """As `fit` runs it. The peers wait for the device, so they cannot be recorded."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def peak_megabytes(step: Step, device: str) -> float:
    """The most memory held at once beyond the inputs."""
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        step()
        return (torch.cuda.max_memory_allocated() - before) / 1e6
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as recorded:
        tracemalloc.start()  # sees NumPy's and Numba's arrays, which torch's profiler does not
        step()
        outside = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    events = [event for event in recorded.profiler.kineto_results.events() if event.name() == "[memory]"]
    return (outside + max(accumulate(e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())))) / 1e6


def measure(device: str) -> Iterator[Row]:
    jobs = [("RNN-T loss", rnnt, NODE_SHAPES[device]), ("Joiner and loss", joiner, NODE_SHAPES[device])]
    if device == "cuda":
        jobs.append(("Joiner and loss, bfloat16", partial(joiner, half=True), NODE_SHAPES[device]))
    jobs.append(("Pruned loss", pruned, [(8, 100, 40, 5000) if device == "cpu" else (32, 400, 100, 5000)]))
    for name, job, shapes in [
        *jobs,
        ("CTC loss", ctc, FRAME_SHAPES),
        ("Aligning a batch", align, FRAME_SHAPES),
    ]:
        for shape in shapes:
            torch.manual_seed(0)
            steps = job(shape, device)
            ours, peer = (step().double() for step in steps)  # also the warm-up
            agree = (
                (ours == peer).double().mean() > 0.98
                if job is align
                else torch.isclose(ours, peer, rtol=1e-3)
            )
            if not agree and job is not pruned:
                raise RuntimeError(f"{name} at {shape} disagrees with its peer")
            row = {
                "job": name,
                "shape": shape,
                "ms": [round(milliseconds(step, device), 3) for step in steps],
            }
            if device == "cuda" and job in (rnnt, ctc):
                row["graph"] = [round(milliseconds(replayed(steps[0]), device), 3), row["ms"][1]]
            if name.startswith("Joiner"):
                row["MB"] = [round(peak_megabytes(step, device), 1) for step in steps]
            print(row, flush=True)
            yield row


def tables(results: Row) -> str:
    summary = ["| Peer ÷ asrlab | Median | Worst | Worst at B, T, U, V |", "|---|--:|--:|---|"]
    detail = ["| Job | B, T, U, V | asrlab | Peer | Ratio |", "|---|---|--:|--:|--:|"]
    for job, group in groupby(results["rows"], lambda row: row["job"]):
        rows = list(group)
        titles = {"ms": job, "graph": f"{job}, in a CUDA graph", "MB": f"{job}: peak memory"}
        for kind in (kind for kind in titles if kind in rows[0]):
            title, unit = titles[kind], kind.replace("graph", "ms")
            ratios = [(row[kind][1] / row[kind][0], str(row["shape"])[1:-1], *row[kind]) for row in rows]
            worst = min(ratios)
            summary.append(
                f"| {title} | {median(r[0] for r in ratios):.1f}× | {worst[0]:.1f}× | {worst[1]} |"
            )
            detail += [
                f"| {title} | {at} | {a:,.2f} {unit} | {b:,.2f} {unit} | {r:.1f}× |" for r, at, a, b in ratios
            ]
    folded = ["<details><summary>Every shape</summary>", "", *detail, "", "</details>"]
    return "\n".join([results["machine"] + ".", "", *summary, "", *folded])


def update_page() -> None:
    page = PAGE.read_text(encoding="utf-8")
    for file in HERE.glob("losses-*.json"):
        table = tables(json.loads(file.read_text(encoding="utf-8")))
        page = re.sub(rf"(?s)(<!-- {file.stem} -->).*?(<!-- end -->)", rf"\1\n{table}\n\2", page)
    PAGE.write_text(page, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("device", choices=["cpu", "cuda", "page"])
    device = parser.parse_args().device
    if device != "page":
        name = torch.cuda.get_device_name() if device == "cuda" else f"CPU threads: {torch.get_num_threads()}"
        machine = f"{name}, torch {torch.__version__}, torchaudio {torchaudio.__version__}"
        rows = ",\n".join(map(json.dumps, measure(device)))
        (HERE / f"losses-{device}.json").write_text(f'{{"machine": "{machine}", "rows": [\n{rows}\n]}}\n')
    update_page()


if __name__ == "__main__":
    main()
