"""Which stages run."""

from dataclasses import dataclass

from asrlab.settings import check_fields


@dataclass(frozen=True)
class Pipeline:
    """Each stage can be left out, to see what it does.

    Attributes:
        speakers: how many there are. None estimates it.
        overlap: the seconds by which a speaker may begin before their turn, or go on after it.
        synchronise, drift: find when each device started, and how fast its clock runs.
        embeddings, power: tell speakers apart by their voices, and by which microphones hear them loudest.
        dereverberate: WPE.
        separate: guided source separation and its beamformer. Without it, a turn's loudest microphone.
        post_filter: BAN, after the beamformer.
        deduplicate: drop a turn that only repeats what another speaker said at that time.
    """

    speakers: int | None = None
    overlap: float = 1.5
    synchronise: bool = True
    drift: bool = True
    embeddings: bool = True
    power: bool = True
    dereverberate: bool = True
    separate: bool = True
    post_filter: bool = True
    deduplicate: bool = True

    def __post_init__(self) -> None:
        check_fields(self)
        if not 0 <= self.overlap <= 5:
            raise ValueError(f"overlap must be from 0 to 5 seconds, not {self.overlap}")
        if not (self.embeddings or self.power):
            raise ValueError("speakers are told apart by embeddings, by power, or by both")
