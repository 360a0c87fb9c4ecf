"""How much of the speaker is left in an encoder's frames."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from asrlab.audio import SAMPLE_RATE
from asrlab.corpora import Utterance, read_sounds
from asrlab.models.recogniser import Recogniser


class Voices(NamedTuple):
    embeddings: NDArray[np.float64]  # [N, width]: each utterance's mean normalised frame
    speakers: NDArray[np.int64]  # [N], numbered from 0

    def probe(self) -> float:
        """The share of utterances that lie nearest to their own speaker's mean, which leaves them out."""
        members = np.eye(self.speakers.max() + 1)[self.speakers]
        counts = members.sum(0)
        means = members.T @ self.embeddings / counts[:, None]
        distances = np.linalg.norm(self.embeddings[:, None] - means, axis=2)
        distances *= counts / (counts - members)  # a mean moves away by this much when a member leaves
        return float((distances.argmin(1) == self.speakers).mean())

    def spread(self) -> float:
        """The variance of the speakers' means, summed over channels."""
        means = [self.embeddings[self.speakers == speaker].mean(0) for speaker in np.unique(self.speakers)]
        return float(np.var(means, axis=0).sum())

    def flattened(self) -> NDArray[np.float64]:
        """[N, 2]: in the plane where the speakers' means differ most."""
        centred = self.embeddings - self.embeddings.mean(0)
        members = np.eye(self.speakers.max() + 1)[self.speakers]
        return centred @ np.linalg.svd(members.T @ centred / members.sum(0)[:, None])[2][:2].T


def repeated_speakers(utterances: Sequence[Utterance]) -> list[Utterance]:
    """Those whose speaker is named and says something else too. None, unless there are two such speakers."""
    names, counts = np.unique([one.speaker for one in utterances], return_counts=True)
    repeated = set(names[counts > 1]) - {""}
    return [one for one in utterances if one.speaker in repeated] if len(repeated) > 1 else []


@torch.inference_mode()
def voices(model: Recogniser, utterances: Sequence[Utterance]) -> Voices:
    """From the first 15 s of each of the `repeated_speakers`' utterances."""
    if not (utterances := repeated_speakers(utterances)):
        raise ValueError("this needs two named speakers, with two utterances or more each")
    means, told = np.zeros((len(utterances), model.encoder.width)), cache(model.for_language)
    for index, wave in read_sounds([one.clip for one in utterances]):
        samples = model.place(wave[None, : 15 * SAMPLE_RATE])
        if model.encoder.length(samples.shape[1]):
            encoder = told(utterances[index].language).encoder
            frames = encoder.encode(samples, context=model.config.window(None)).values[0]
            means[index] = F.layer_norm(frames, frames.shape[1:]).mean(0).float().cpu().numpy()
    return Voices(means, np.unique([one.speaker for one in utterances], return_inverse=True)[1])
