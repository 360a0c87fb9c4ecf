import pytest
import torch

from asrlab import Context, views
from asrlab.corpora import Word
from asrlab.views.notebook import marked


def test_markup_stays_text():
    html = marked("<b> one two", "<b> <script> two")
    assert "<b>" not in html and "<script>" not in html
    assert html.count("<ins") == html.count("<del") == 1
    formula = r"$\notacommand$"  # matplotlib would fail to typeset it
    assert views.plot_speech(torch.zeros(8000), {formula: [Word(formula, 0.1, 0.3)]})._repr_png_()


def test_the_receptive_field_is_drawn_to_scale(english):
    axes = views.plot_receptive_field(english.encoder, Context(8, 8), frame=320).axes[0]
    heard, awaited = (bars[-1] for bars in axes.containers)
    assert heard.get_x() == english.encoder.needs(320, Context(8, 8)).first / 16_000
    assert awaited.get_width() == pytest.approx(0.2825)
