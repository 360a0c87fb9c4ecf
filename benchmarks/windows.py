"""A model's test WER / CER under several windows, greedily and by its default search, as a Markdown table.

python benchmarks/windows.py [MODEL]
"""

import sys

import asrlab
from asrlab import Context

WINDOWS = {
    "`Context()`": Context(),
    "`chunk=16`": Context(16),
    "`chunk=8`": Context(8),
    "`chunk=8, left=64`": Context(8, 64),
    "`chunk=4, left=32, peek=4`": Context(4, 32, peek=4),
    "`chunk=1, left=32, right=1`": Context(1, 32, right=1),
    "`chunk=1, left=32`": Context(1, 32),
}
CORPORA = ("libri-11h", "an4", "starter")

if __name__ == "__main__":
    model = asrlab.load(*sys.argv[1:2])
    columns = [(corpus, search) for corpus in CORPORA for search in ("greedy", None)]
    names = (f"`{corpus}`, {search} |" if search else "default |" for corpus, search in columns)
    print("| Window | Look-ahead, mean / worst (ms) |", *names)
    print("|---|" + "--:|" * (1 + len(columns)))
    for name, context in WINDOWS.items():
        wait = model.look_ahead(context)
        scores = [asrlab.evaluate(model, corpus, context, search) for corpus, search in columns]
        rates = (f"{100 * float(each.wer):.1f} / {100 * float(each.cer):.1f} |" for each in scores)
        print(
            f"| {name} | {wait.mean_ms:g} / {wait.worst_ms:g} |".replace("inf / inf", "all"),
            *rates,
            flush=True,
        )
