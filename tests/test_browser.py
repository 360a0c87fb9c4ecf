"""`asrlab lab` and every widget, in real JupyterLab under headless Chromium."""

import re
import shutil
import urllib.error
import urllib.request

import pytest
import torch

import asrlab
from asrlab.audio.writing import wav_bytes

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.skipif(shutil.which("chromium") is None, reason="needs chromium on the PATH")

# Each widget, with a slider or menu that must change its pictures.
WIDGETS = {
    "AttentionExplorer('speech-transformer')": "kind",
    "StreamingWindow()": "left",
    "StreamPlayer()": "chunk",
    "AlignmentViewer()": "table",
    "TriggerViewer()": "decoder",
    "SuppressionViewer()": "gamma",
    "BlockBuilder()": "convolution",
    "BeamStepper()": "step",
    "TokenStepper()": "frame",
    "LmWeigher()": "bonus",
    "MeetingViewer(meeting, stage='separated')": "stage",
    "MaskView()": "chunk",
    "StudyViewer('conformer-parts', 'windows')": "study",
}
SETUP = """import asrlab
from asrlab import views
room = asrlab.meeting.simulate(asrlab.load_corpus("starter").dev, devices=2, speakers=2, seconds=8)
meeting = asrlab.meeting.transcribe_meeting(room.recordings)"""
COUNT = """import gc
print("open:", sum(views.MaskView in type(one).__mro__ and bool(one.comm) for one in gc.get_objects()))"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory, starter):
    from jupyter_lab import run_cells, serve

    folder, spoken = tmp_path_factory.mktemp("lab"), asrlab.load_audio(starter.dev[1].audio)
    (folder / "voice.wav").write_bytes(
        wav_bytes(torch.cat([torch.zeros(16_000), spoken, torch.zeros(16_000)]))
    )
    cells = [SETUP, *(f"views.{call}" for call in WIDGETS), COUNT]
    with serve(folder) as address, run_cells(address, folder, cells, folder / "voice.wav") as page:
        yield address, page


@pytest.fixture
def widget(lab):
    def find(name):
        found = lab[1].locator(".jp-Cell", has_text=f"views.{name}(").locator(".asrlab-view")
        found.scroll_into_view_if_needed()
        return found

    return find


def pixels(view):
    return view.locator("figure > canvas").evaluate_all("all => all.map(canvas => canvas.toDataURL()).join()")


def changes(view, act):
    before = pixels(view)
    act()
    for _ in range(300):
        if pixels(view) != before:
            return True
        view.page.wait_for_timeout(100)
    return False


def click(canvas, across, down):
    size = canvas.bounding_box()
    canvas.click(position={"x": across * size["width"], "y": down * size["height"]})


def audio(view, field):
    return view.locator("audio").evaluate(f"audio => audio.{field}")


def test_the_server_wants_its_token(lab):
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.urlopen(lab[0].split("/lab")[0] + "/api/contents")


@pytest.mark.parametrize(("call", "control"), WIDGETS.items())
def test_it_responds_to_the_keyboard(widget, call, control):
    view = widget(call.partition("(")[0])
    assert changes(view, lambda: view.locator(f"[data-control={control}]").press("ArrowDown"))
    expect(view.get_by_role("alert")).to_have_text("")


def test_the_explorer_opens_a_head_reads_a_weight_and_plays_a_moment(widget):
    view = widget("AttentionExplorer")
    view.locator("[data-control=kind]").select_option(label="encoder")
    expect(view.locator("[data-control=layer]")).to_have_attribute("max", "5")
    grid, large = view.locator("figure > canvas").all()
    assert changes(view, lambda: click(grid, 0.85, 0.06))
    expect(view.locator("[data-control=head]")).to_have_value("3")
    click(large, 0.6, 0.5)
    expect(view.locator("figure > output").last).to_contain_text(" s → ")
    view.page.wait_for_timeout(1500)
    assert audio(view, "paused") and 1.5 < audio(view, "currentTime") < 3


def test_a_fast_drag_ends_on_its_last_value(widget):
    view = widget("StreamingWindow")
    view.locator("[data-control=pinned]").check()
    expect(view).to_contain_text("Pinned, Context(chunk=8")
    view.locator("[data-control=chunk]").click(position={"x": 2, "y": 6})
    expect(view).to_contain_text("2.5 ms on average, 2.5 ms at worst")
    for _ in range(9):  # faster than the model runs
        view.locator("[data-control=chunk]").press("ArrowRight")
    expect(view).to_contain_text("1242.5 ms at worst")
    view.locator("[data-control=window]").select_option(label="full attention")
    expect(view).to_contain_text("Look-ahead: the whole utterance")
    expect(view.locator("[data-control=left]")).to_be_disabled()


def test_clicking_a_word_plays_that_word(widget, english):
    view, clip = widget("AlignmentViewer"), asrlab.load_corpus("demos").utterances[0]
    word, canvas = english.align(clip.audio, clip.text).words[-1], view.locator("figure > canvas")
    click(canvas, 0.86, 0.91)
    view.page.wait_for_timeout(1500)
    assert audio(view, "paused") and audio(view, "played.start(0)") == pytest.approx(
        word.start - 0.03, abs=0.01
    )


def test_editing_the_text_realigns(widget):
    view = widget("AlignmentViewer")
    assert changes(view, lambda: view.locator("[data-control=text]").fill("the train"))
    view.locator("[data-control=text]").fill("<img src=x>")
    expect(view.get_by_role("alert")).to_contain_text("'<img src=x>'")
    assert view.locator("img").count() == 0


def test_the_players_words_follow_the_audio_and_then_the_microphone(widget, starter):
    view = widget("StreamPlayer")
    words = view.locator(".asrlab-transcript")
    whole = words.inner_text()
    assert changes(view, lambda: view.locator("audio").evaluate("audio => { audio.currentTime = 2 }"))
    assert whole.startswith(words.inner_text()) and 0 < len(words.inner_text()) < len(whole) / 2

    view.get_by_role("button", name="Record").click()
    expect(view).to_contain_text("Listening…")
    expect(words).to_contain_text(" ".join(starter.dev[1].text.split()[3:6]))
    view.get_by_role("button", name="Stop").click()
    expect(view).to_contain_text("your recording")
    expect(words).to_contain_text(" ".join(starter.dev[1].text.split()[3:6]))


def test_a_bad_upload_is_explained_and_a_large_one_is_heard(widget, starter, write_wav):
    view = widget("StreamingWindow")
    picker, name = view.locator("[type=file]"), "<img src=x>.wav"
    picker.set_input_files({"name": name, "mimeType": "audio/wav", "buffer": b"not audio"})
    expect(view.get_by_role("alert")).to_contain_text(f"{name}: not a readable audio file")

    speech = torch.cat([asrlab.load_audio(starter.dev[0].audio), torch.zeros(200 * 16_000)])
    path = write_wav("mine.wav", speech[:, None].expand(-1, 2))
    assert path.stat().st_size > 11e6
    picker.set_input_files(path)
    expect(view.get_by_role("alert")).to_have_text("mine.wav: showing the first 60 s")
    expect(view.locator(".asrlab-transcript")).to_contain_text(starter.dev[0].text.split()[-1])


def test_running_a_cell_again_closes_its_old_widget(lab, widget):
    for text in ("views.MaskView()", "views.MaskView()", "import gc"):
        cell = lab[1].locator(".jp-Cell", has_text=text)
        prompt = cell.locator(".jp-InputPrompt")
        before = prompt.inner_text()
        cell.locator(".cm-content").press("Control+Enter")
        expect(prompt).not_to_have_text(re.compile(rf"{re.escape(before)}|\*"))
    expect(cell).to_contain_text("open: 1")
    assert changes(
        widget("MaskView"), lambda: widget("MaskView").locator("[data-control=left]").press("Home")
    )
