"""How soon `train` reaches the best development WER of a plain loop over torchaudio's Conformer.

    python benchmarks/time_to_wer.py

The peer is eager PyTorch with AdamW and `F.ctc_loss`, for 6,000 steps, scored every 250. It gets our cached
features, bucketed batches and augmentation. Ours is the preset `small-transducer`, with its beam of 4,
scored only at its end. Scoring and computing the features are off both clocks.
"""

import time
from collections.abc import Sequence
from itertools import islice

import torch
import torch.nn.functional as F
import torchaudio
from torch import Tensor, nn

import asrlab
from asrlab.audio import log_mel
from asrlab.corpora import Characters, Utterance
from asrlab.devices import choose_device, device_name
from asrlab.training import Augmentation, Batches, Batching, Examples, Plan

DEVICE, STEPS, RATE = choose_device(), 6000, 2e-3
SEEDS = (0, 1, 2)


class Peer(nn.Module):
    """The size of `conformer-ctc`."""

    def __init__(self, examples: Examples, classes: int) -> None:
        super().__init__()
        self.register_buffer("mean", examples.mean)
        self.register_buffer("deviation", examples.deviation)
        self.front = nn.Sequential(
            nn.Conv2d(1, 32, 3, 2, 1), nn.ReLU(), nn.Conv2d(32, 32, 3, 2, 1), nn.ReLU()
        )
        self.project, self.head = nn.Linear(32 * 20, 96), nn.Linear(96, classes)
        self.conformer = torchaudio.models.Conformer(96, 4, 384, 4, 15, dropout=0.1)

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        image = (features[:, None, : lengths.max()] - self.mean) / self.deviation
        frames = self.project(self.front(image).transpose(1, 2).flatten(2))
        frames, lengths = self.conformer(frames, (lengths + 3) // 4)
        return self.head(frames).log_softmax(-1), lengths


@torch.no_grad()
def score(model: Peer, tokens: Characters, utterances: Sequence[Utterance]) -> float:
    model.eval()
    heard = []
    for utterance in utterances:
        features = log_mel(asrlab.load_audio(utterance.audio).to(DEVICE))
        path = model(features[None], torch.tensor([len(features)], device=DEVICE))[0][0].argmax(-1)
        heard.append(tokens.decode([label for label in path.unique_consecutive().tolist() if label]))
    model.train()
    return float(asrlab.error_rate([utterance.text for utterance in utterances], heard))


def train_peer(corpus: asrlab.corpora.Corpus) -> tuple[float, float]:
    """Its best development WER, and the seconds that it took to get there."""
    torch.manual_seed(0)
    tokens = Characters.from_texts(utterance.text for utterance in corpus.train)
    examples = Examples(corpus.train, tokens)
    model, augment = Peer(examples, len(tokens)).to(DEVICE), Augmentation()
    optimiser = torch.optim.AdamW(model.parameters(), RATE, (0.9, 0.98), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, Plan(STEPS).rate)
    batches, curve, seconds = Batches(examples, Batching(seconds=40), 0, DEVICE)(0), [], 0.0
    for step in range(250, STEPS + 1, 250):
        began = time.perf_counter()
        for batch in map(augment, islice(batches, 250)):
            scores, lengths = model(batch.features, batch.lengths)
            loss = F.ctc_loss(
                scores.transpose(0, 1), batch.targets, lengths, batch.target_lengths, 0, "sum", True
            )
            (loss / lengths.sum()).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
        loss.item()  # waits for the device
        seconds += time.perf_counter() - began
        curve.append((score(model, tokens, corpus.dev), seconds))
        print(f"torchaudio, step {step}: dev WER {curve[-1][0]:.2%} after {seconds:.0f} s", flush=True)
    print(f"torchaudio: test WER {score(model, tokens, corpus.test):.2%} at the end")
    return min(curve)


def train_ours(corpus: asrlab.corpora.Corpus, target: float, seconds: float) -> None:
    for seed in SEEDS:
        model = asrlab.train("small-transducer", corpus, seed=seed, callbacks=[])
        wer, took = asrlab.evaluate(model, corpus.dev).wer, model.card["seconds"]
        verdict = f"{seconds / took:.1f}x sooner" if float(wer) <= target else "short of the target"
        test = asrlab.evaluate(model, corpus).wer
        print(
            f"asrlab, seed {seed}: dev WER {wer:.2%} after {took:.0f} s, {verdict}; test {test:.2%}",
            flush=True,
        )


if __name__ == "__main__":
    an4 = asrlab.load_corpus("an4")
    print(f"{device_name(DEVICE)}, torch {torch.__version__}")
    best = train_peer(an4)
    print(f"target: dev WER {best[0]:.2%}, which torchaudio reached after {best[1]:.0f} s")
    train_ours(an4, *best)
