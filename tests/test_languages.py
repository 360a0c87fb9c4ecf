"""Models that are told the language, and encoders with a branch for each."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import asrlab
from asrlab import Context
from asrlab.blocks import CONFORMER, Encoder, EncoderConfig
from asrlab.blocks.contextnet import ContextNetBlock
from asrlab.cli import main
from asrlab.corpora import Characters, Corpus, write_manifest
from asrlab.corpora.splicing import spliced
from asrlab.models import Recogniser
from asrlab.models.decoder import Memory
from asrlab.paths import DATA
from asrlab.presets import multilingual_sizes, one_branch, preset, side_by_side, size_table
from asrlab.stages import Frames, Stream
from asrlab.training import Batches, Batching, Examples

LETTERS = Characters(tuple(" abc"))


def small(name, **decoder):
    full = preset(name).with_encoder(width=16, heads=2, layers=2, channels=4)
    batching = replace(full.recipe.batching, seconds=20)
    return replace(full.with_recipe(steps=4, batching=batching), decoder=replace(full.decoder, **decoder))


def only(corpus, *codes, most=6):
    def kept(part):
        return [one for code in codes for one in [one for one in part if one.language == code][:most]]

    return corpus.with_parts({name: kept(part) for name, part in corpus.parts.items()})


def randomised(module):
    with torch.no_grad():
        for weight in module.parameters():
            weight.normal_(0, 0.3)
    return module.double().eval()


@pytest.fixture(scope="module")
def polyglot():
    return asrlab.load_corpus("polyglot")


@pytest.fixture(scope="module")
def trained(polyglot, tmp_path_factory):
    system = small("multilingual", by_family=True).with_encoder(block=(*CONFORMER, "adapter"))
    folder = tmp_path_factory.mktemp("model")
    return asrlab.train(system, only(polyglot, "de", "ru", "zh"), folder, device="cpu", callbacks=[]), folder


def test_the_shipped_speech_is_small_and_in_many_scripts(polyglot):
    switching = asrlab.load_corpus("switching")
    assert sum(file.stat().st_size for file in (DATA / "polyglot").iterdir()) <= 1_500_000
    assert [len({one.language for one in part}) for part in polyglot.parts.values()] == [15] * 3
    assert {one.language for one in switching.test} == {"en", "zh", "en+zh"}
    for corpus in (polyglot, switching):
        assert asrlab.corpora.summarise(corpus).problems == ()
        assert len({(one.language, one.text) for one in corpus.utterances}) == len(corpus.utterances)


def test_a_language_column_is_read_in_any_spelling_and_written_back(polyglot, tmp_path):
    (tmp_path / "mine.csv").write_text(f"Path;Sentence;Locale\n{polyglot.train[0].audio};um;PT_br \n")
    corpus = asrlab.load_corpus(tmp_path / "mine.csv")
    write_manifest(corpus, tmp_path / "again.jsonl")
    assert corpus.unsplit[0].language == "pt-br"
    assert asrlab.load_corpus(tmp_path / "again.jsonl").unsplit == corpus.unsplit


def test_the_bias_is_a_one_hot_vector_joined_to_the_features():
    config = EncoderConfig(8, 1, 2, front_end="stack", languages=("a", "b", "c"), one_hot=True)
    encoder = randomised(Encoder(config))
    frames = Frames(torch.randn(2, 12, 80).double(), torch.tensor([12, 12]), languages=torch.tensor([2, 0]))
    stack, project = encoder.front_end
    hot = F.one_hot(frames.languages, 3)[:, None].expand(-1, 4, -1)
    joined = torch.cat([stack(frames, Context())[0].values, hot], dim=2)
    weight = torch.cat([project.linear.weight, encoder.language.by_language["bias"].T], dim=1)
    told, _ = encoder.language(encoder.front_end(frames, Context())[0], Context())
    assert_close(told.values, F.linear(joined, weight, project.linear.bias))


def test_a_mixed_batch_routes_each_row_to_its_own_adapter_and_a_stream_agrees():
    config = EncoderConfig(8, 2, 2, (*CONFORMER, "adapter"), causal=True, channels=2, languages=("a", "b"))
    fresh = Encoder(config).blocks.get_submodule("0.5")
    frames = Frames(torch.randn(2, 5, 8), torch.tensor([5, 5]), languages=torch.tensor([0, 1]))
    assert torch.equal(fresh(frames, Context())[0].values, frames.values)

    encoder, waves, window = randomised(Encoder(config)), torch.randn(1, 6000).double(), Context(2, 4)
    features, _ = encoder.log_mel(Frames(waves.repeat(2, 1), torch.tensor([6000] * 2)), window)
    mixed = encoder.encode_features(replace(features, languages=torch.tensor([1, 0])), window).values
    assert not torch.allclose(*mixed)
    for row, language in enumerate([1, 0]):
        encoder.language.chosen = language
        stream, pieces = Stream(encoder, window), waves.split(1700, dim=1)
        assert_close(
            torch.cat([stream.push(piece, piece is pieces[-1]) for piece in pieces], 1)[0], mixed[row]
        )


def test_contextnet_follows_its_equations_whatever_the_padding():
    block, x = randomised(ContextNetBlock(EncoderConfig(8, heads=2, kernel=5))), torch.randn(7, 8).double()
    y = x
    for depthwise, pointwise, norm in zip(block.depthwise, block.pointwise, block.norms, strict=True):
        y = pointwise(F.conv1d(y.T, depthwise.weight, padding=2, groups=8).T)
        y = F.silu(y / (1 + 1e-5) ** 0.5 * norm.weight + norm.bias)
    expected = F.silu(y * block.excite(F.silu(block.squeeze(y.mean(0)))).sigmoid() + block.project(x))
    padded = Frames(F.pad(x, (0, 0, 0, 4), value=9)[None], torch.tensor([7]))
    assert_close(block(padded, Context())[0].values[0, :7], expected)


@pytest.mark.parametrize("temperature", [1, 2, 100])
def test_a_languages_share_follows_the_temperature(polyglot, temperature):
    spoken = only(polyglot, "en", most=64).train + only(polyglot, "ko", most=8).train
    examples = Examples(spoken, Characters.from_texts(one.text for one in spoken))
    batches = Batches(examples, Batching(2, 1, speed=0, temperature=temperature), 0, torch.device("cpu"))(0)
    heard = np.zeros(2)
    for batch in (next(batches) for _ in range(1500)):
        np.add.at(heard, batch.languages.numpy(), batch.lengths.numpy())
    wanted = np.bincount(examples.languages, examples.frames) ** (1 / temperature)
    assert heard / heard.sum() == pytest.approx(wanted / wanted.sum(), abs=0.03)


def test_a_model_comes_back_whole_and_is_scored_by_language(trained, polyglot):
    (model, folder), test = trained, only(polyglot, "de", "ru", "zh", most=2).test
    loaded = asrlab.load(folder, "cpu")
    assert loaded.config == model.config and loaded.config.families == ("Germanic", "Slavic", "other")
    scores = asrlab.evaluate(loaded, test)
    assert list(scores.hypotheses) == [
        model.speaking(one.language).transcribe(one.load()).text for one in test
    ]
    assert scores.by_language.cer["ru"] == float(
        asrlab.error_rate(scores.references[2:4], scores.hypotheses[2:4], "char")
    )
    assert loaded.speaking("RU").decoder.member is not loaded.speaking("de").decoder.member


def test_only_a_familys_own_speech_trains_its_decoder(trained, polyglot):
    from asrlab.presets.objectives import objective_for

    model, spoken = asrlab.load(trained[1], "cpu"), only(polyglot, "ru").train
    examples = Examples(spoken, model.tokens)
    batch = next(Batches(examples, Batching(), 0, torch.device("cpu"))(0))
    objective = objective_for(model, small("multilingual").recipe, examples)
    objective(replace(batch, languages=torch.ones_like(batch.lengths)))["attention"].sum().backward()
    assert [bool(one.output.weight.grad.any()) for one in model.decoder.members] == [False, True, False]


def test_a_missing_or_unknown_language_is_named(trained, polyglot, few, capsys):
    (model, folder), clip = trained, asrlab.load_corpus("demos").utterances[0].audio
    with pytest.raises(ValueError, match="must be told the language, one of de, ru, zh"):
        model.transcribe(clip)
    with pytest.raises(ValueError, match="no language 'ko'; choose from de, ru, zh"):
        asrlab.evaluate(model, only(polyglot, "de", "ko"))
    with pytest.raises(ValueError, match="add a language column"):
        asrlab.train("multilingual", few)
    assert main(["transcribe", str(clip), "--model", str(folder), "--language", "xx"]) == 1
    assert "no language 'xx'" in capsys.readouterr().err
    assert (
        main(
            [
                "evaluate",
                "polyglot",
                "--part",
                "dev",
                "--model",
                str(folder),
                "--language",
                "de",
                "--search",
                "greedy",
                "--json",
            ]
        )
        == 0
    )
    assert len(json.loads(capsys.readouterr().out)["by_language"]) == 15


def test_fine_tuning_keeps_the_rows_of_the_languages_that_it_knew(polyglot):
    system = small("multilingual").with_recipe(optimiser="adafactor")
    first = asrlab.train(system, only(polyglot, "de", "ru"), device="cpu", callbacks=[])
    second = asrlab.train(
        system.with_recipe(rate=1e-9), only(polyglot, "ru", "zh"), start=first, device="cpu", callbacks=[]
    )
    assert second.config.encoder.languages == ("ru", "zh")
    assert_close(
        *(model.encoder.language.by_language["bias"][row] for model, row in [(first, 1), (second, 0)])
    )


def test_the_papers_sizes_are_near_their_names():
    sizes = multilingual_sizes()
    millions = size_table(sizes)["all, M"]
    for name in sizes.keys() - {"500M"}:  # its stated shape is smaller than that of 370M
        named = float(name.split()[0].replace("M", "").replace("B", "000"))
        assert millions[name] == pytest.approx(named, rel=0.15), name


def test_two_branches_are_two_encoders_and_the_decoder_averages_its_attentions():
    both = small("multi-encoder-decoder")
    first, second = (randomised(Recogniser(one_branch(both).model_config(LETTERS))).float() for _ in range(2))
    model, wave = side_by_side(both, first, second), torch.randn(1, 8000)
    frames, apart = model.encoder.encode(wave), [one.encoder.encode(wave) for one in (first, second)]
    assert_close(frames.values, torch.cat([one.values for one in apart], dim=2))
    assert_close(model.ctc(frames.values), first.ctc(apart[0].values + apart[1].values))
    assert_close(model.attention(wave[0]).weights[1], second.attention(wave[0]).weights[0])

    labels, visible = torch.randn(1, 3, 16), frames.real[:, None]
    read = [
        one.decoder.to_frames[0](labels, one.decoder.remember(own)[0], visible).values
        for one, own in zip((first, second), apart, strict=True)
    ]
    memory = Memory(model.decoder.remember(frames), visible)
    assert_close(model.decoder.to_frames[0](labels, memory.layers[0], visible).values, sum(read) / 2)


def test_the_mixed_error_rate_counts_characters_of_chinese_and_other_words():
    rate = asrlab.error_rate("我喜欢 green tea", "我欢 green sea", "mixed")
    assert (rate.errors, rate.reference_length) == (2, 5) and repr(rate).startswith("MER 40.0%")


def test_a_spliced_sentence_holds_words_of_both_and_is_heard_so(starter, english, tmp_path):
    spoken = [replace(one, language="ab"[n % 2]) for n, one in enumerate(starter.dev[:8])]
    made = spliced(spoken, ("a", "b"), tmp_path, most=6)
    assert len(made) == 6 and {one.language for one in made} == {"a+b"}
    for one, host in zip(made, spoken, strict=False):
        added = asrlab.error_rate(host.text, one.text)
        assert 1 <= added.insertions == added.errors <= 3
    assert float(asrlab.evaluate(english, Corpus("spliced", unsplit=tuple(made))).cer) < 0.15
