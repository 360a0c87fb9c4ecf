"""How many streams this machine holds in one batch, against decoding them one at a time.

    python benchmarks/serving.py

One at a time gains little from a second thread, so it is measured on one and multiplied by the cores.
The Transformer and the LSTM are untrained, which changes no arithmetic.
"""

import torch

import asrlab
from asrlab.devices import choose_device, device_name
from asrlab.models import Recogniser, capacity
from asrlab.presets import preset

if __name__ == "__main__":
    device, cores, english = choose_device(), torch.get_num_threads(), asrlab.load()
    systems = {
        "Transformer": preset("was").ctc_baseline().with_encoder(layers=6),
        "LSTM": preset("lstm-transducer").ctc_baseline().with_encoder(layers=5),
    }
    models = {name: Recogniser(one.model_config(english.tokens)).to(device) for name, one in systems.items()}
    print(f"{device_name(device)}; chunk=8, left=64")
    runs = {"english": (english, None), "english, greedy": (english, "greedy")}
    for name, (model, search) in (runs | {name: (model, None) for name, model in models.items()}).items():
        torch.set_num_threads(1)
        apart = capacity(model, search=search, batched=False, rounds=20).streams * (
            cores if device.type == "cpu" else 1
        )
        torch.set_num_threads(cores)
        batched = capacity(model, search=search, rounds=20)
        print(
            f"{name}: {apart} one at a time, {batched.streams / apart:.1f}x in a batch:\n{batched}",
            flush=True,
        )
