"""Plots and widgets. Nothing else in the library draws."""

from asrlab.views.encoder_plots import plot_receptive_field, plot_suppression
from asrlab.views.error_plots import plot_errors
from asrlab.views.loss_curve import LossCurve
from asrlab.views.notebook import play, show_source, show_transcripts
from asrlab.views.plots import (
    plot_attention,
    plot_features,
    plot_filters,
    plot_maps,
    plot_masks,
    plot_paths,
    plot_posteriors,
    plot_speech,
    plot_trellis,
)
from asrlab.views.serving_plots import plot_capacity, plot_delay_against_error
from asrlab.views.study_scene import plot_study
from asrlab.views.trade_offs import plot_trade_offs
from asrlab.views.widgets.alignment_viewer import AlignmentViewer
from asrlab.views.widgets.attention_explorer import AttentionExplorer
from asrlab.views.widgets.beam_stepper import BeamStepper
from asrlab.views.widgets.block_builder import BlockBuilder
from asrlab.views.widgets.lm_weigher import LmWeigher
from asrlab.views.widgets.meeting_viewer import MeetingViewer
from asrlab.views.widgets.stream_player import StreamPlayer
from asrlab.views.widgets.streaming_window import StreamingWindow
from asrlab.views.widgets.study_viewer import StudyViewer
from asrlab.views.widgets.suppression_viewer import SuppressionViewer
from asrlab.views.widgets.token_stepper import TokenStepper
from asrlab.views.widgets.trigger_viewer import TriggerViewer
from asrlab.views.widgets.windows import MaskView

__all__ = [
    "AlignmentViewer",
    "AttentionExplorer",
    "BeamStepper",
    "BlockBuilder",
    "LmWeigher",
    "LossCurve",
    "MaskView",
    "MeetingViewer",
    "StreamPlayer",
    "StreamingWindow",
    "StudyViewer",
    "SuppressionViewer",
    "TokenStepper",
    "TriggerViewer",
    "play",
    "plot_attention",
    "plot_capacity",
    "plot_delay_against_error",
    "plot_errors",
    "plot_features",
    "plot_filters",
    "plot_maps",
    "plot_masks",
    "plot_paths",
    "plot_posteriors",
    "plot_receptive_field",
    "plot_speech",
    "plot_study",
    "plot_suppression",
    "plot_trade_offs",
    "plot_trellis",
    "show_source",
    "show_transcripts",
]
