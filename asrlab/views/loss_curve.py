"""A training callback for notebooks: a progress bar, and a loss curve that redraws in place."""

import time
from typing import Any

from IPython.display import display

from asrlab.training import Progress, ProgressBar
from asrlab.views.figure import LINES, Picture, panels

_REDRAW_SECONDS = 4  # a drawing takes as long as a few training steps


def plot_losses(progress: Progress) -> Picture:
    figure, (axes,) = panels(1, 1, 2.6, 7)
    axes.set_prop_cycle(color=LINES)
    names = [name for row in progress.history[-1:] for name in row if name != "step"]
    for name in names:
        axes.plot(
            [row["step"] for row in progress.history], [row[name] for row in progress.history], label=name
        )
    axes.set(xlabel="step", ylabel="loss (nats per frame)", xlim=(0, progress.steps))
    axes.set_ylim(min(0, axes.get_ylim()[0]), None)  # a density's loss can be negative
    if names:
        axes.legend(frameon=False)
    return figure


class LossCurve:
    def __init__(self) -> None:
        self.bar, self.drawn = ProgressBar(), 0.0
        self.output: Any = None

    def __call__(self, progress: Progress) -> None:
        self.bar(progress)
        finished = progress.step == progress.steps
        if not self.drawn:
            self.output = display(plot_losses(progress), display_id=True)  # None outside IPython
        elif self.output and (finished or time.monotonic() - self.drawn > _REDRAW_SECONDS):
            self.output.update(plot_losses(progress))
        else:
            return
        self.drawn = 0.0 if finished else time.monotonic()
