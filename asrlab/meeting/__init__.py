"""From the recordings of several unsynchronised devices to a transcript by speaker (Horiguchi 2020)."""

from asrlab.meeting.clocks import synchronise
from asrlab.meeting.diarisation import diarise
from asrlab.meeting.embedder import SpeakerEmbedder, load_embedder, train_embedder
from asrlab.meeting.enhancement import enhance
from asrlab.meeting.microphones import Microphone
from asrlab.meeting.pipeline import Meeting, transcribe_meeting
from asrlab.meeting.rooms import Room, simulate
from asrlab.meeting.turns import Turn, without_duplicates
from asrlab.meeting.values import Pipeline

__all__ = [
    "Meeting",
    "Microphone",
    "Pipeline",
    "Room",
    "SpeakerEmbedder",
    "Turn",
    "diarise",
    "enhance",
    "load_embedder",
    "simulate",
    "synchronise",
    "train_embedder",
    "transcribe_meeting",
    "without_duplicates",
]
