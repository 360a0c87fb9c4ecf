"""Train the speaker embedder that `asrlab meeting` uses: python scripts/ship_embedder.py"""

import safetensors.torch

from asrlab.meeting.embedder import SHIPPED, train_embedder

if __name__ == "__main__":
    weights = train_embedder("libri-11h").state_dict()
    safetensors.torch.save_file(
        {name: value.half() if value.is_floating_point() else value for name, value in weights.items()},
        SHIPPED,
    )
