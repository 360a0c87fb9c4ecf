"""Kneser-Ney against the textbook's formulas, and ARPA files against KenLM."""

import math
import os
import random
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import asrlab
from asrlab.corpora import Characters, Subwords
from asrlab.graphs import kneser_ney, read_arpa, write_arpa
from asrlab.search import Hypothesis, Scorer
from asrlab.search.word_scorer import LETTER

WORDS = ["a", "an", "and", "band", "ban", "nab", "dab", "bad", "add"]
ARPA = """Any comment, even one that mentions \\data\\ in passing
\\data\\
ngram 1=5
ngram 2=3
ngram 3=1

\\1-grams:
-99\t<s>\t-0.5
-1.0\t</s>
-0.7\tGO\t-0.2
-0.6\tSTOP\t0.1
-2.0\t<UNK>

\\2-grams:
-0.3\t<s> GO\t-0.4
-0.2\tSTOP </s>
-0.9\tSTOP GO

\\3-grams:
-0.1\t<s> GO STOP

\\end\\
"""


def text(seed, lines=150, words=WORDS):
    draw = random.Random(seed)
    weights = [1 / rank**1.5 for rank in range(1, len(words) + 1)]
    return [" ".join(draw.choices(words, weights, k=draw.randint(1, 7))) for _ in range(lines)]


def textbook(lines, order):
    """P(word | history), from dictionaries of counts."""
    raw = Counter(
        tuple(words[start : start + n])
        for words in (["<s>", *line.split(), "</s>"] for line in lines)
        for n in range(1, order + 1)
        for start in range(len(words) - n + 1)
    )
    after = Counter(gram[1:] for gram in raw)
    counts = {g: c if len(g) == order or g[0] == "<s>" else after[g] for g, c in raw.items() if g != ("<s>",)}

    def discount(gram):
        n = Counter(c for g, c in counts.items() if len(g) == len(gram))
        if n[1] and n[2] and n[3]:
            each = [k - (k + 1) * n[1] / (n[1] + 2 * n[2]) * n[k + 1] / n[k] for k in (1, 2, 3)]
            if min(each) > 0:
                return each[min(counts[gram], 3) - 1]
        return min(counts[gram], 3) / 2

    def probability(history, word):
        lower = probability(history[1:], word) if history else 1 / (sum(len(g) == 1 for g in counts) + 1)
        seen = [g for g in counts if g[:-1] == history]
        if not seen:
            return lower
        own = counts[(*history, word)] - discount((*history, word)) if (*history, word) in counts else 0
        return (own + sum(map(discount, seen)) * lower) / sum(counts[g] for g in seen)

    return probability


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_kneser_ney_follows_the_formulas(order):
    lines = text(order)
    model, probability = kneser_ney(lines, order), textbook(lines, order)
    for line in text(9, 6, [*WORDS[:4], "unseen"]):
        words = ["<s>", *line.split(), "</s>"]
        expected = [
            probability(tuple(words[max(0, n - order + 1) : n]), words[n]) for n in range(1, len(words))
        ]
        np.testing.assert_allclose(model.word_scores(line), np.log(expected), atol=1e-5)


@pytest.mark.parametrize(("order", "prune"), [(2, 0), (3, 0), (3, 1), (5, 2), (4, 1000), (12, 0)])
def test_every_history_has_a_whole_probability(order, prune):
    model = kneser_ney(text(0), order, prune)
    for history in model.tables[0][:-1, 3][::7].tolist():
        total = sum(math.exp(model.step(history, word)[0]) for word in range(1, len(model.vocabulary)))
        assert total == pytest.approx(1, abs=1e-5)


def test_backing_off_by_hand(tmp_path):
    (tmp_path / "m.arpa").write_text(ARPA)
    model = read_arpa(tmp_path / "m.arpa")
    # "GO STOP" is not listed, though the trigram that ends in it is.
    np.testing.assert_allclose(model.word_scores("GO STOP GO") / math.log(10), [-0.3, -0.1, -0.9, -1.2], 1e-6)
    np.testing.assert_allclose(model.word_scores("GO WEST") / math.log(10), [-0.3, -2.6, -1.0], 1e-6)
    assert set(model.spelled) == {"go", "stop"}


@pytest.mark.parametrize("name", ["m.arpa", "m.arpa.gz", "m.ARPA.XZ", "m.npz"])
def test_a_saved_model_is_the_same(tmp_path, name):
    model = kneser_ney([*text(1), "straße 東 京"], 4, prune=1)
    asrlab.save_lm(model, tmp_path / name)
    again = asrlab.load_lm(tmp_path / name)
    assert (again.vocabulary, again.counts) == (model.vocabulary, model.counts)
    np.testing.assert_allclose(again.tables[1], model.tables[1], atol=1e-4)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\t", "  "),
        lambda text: text.replace("\n\n", "\n").replace("ngram 2=3", "ngram 2 = 3 "),
    ],
)
def test_arpa_as_other_programs_save_it(tmp_path, change):
    (tmp_path / "a").write_text(ARPA)
    (tmp_path / "b").write_bytes(change(ARPA).encode())
    assert read_arpa(tmp_path / "a").fingerprint == read_arpa(tmp_path / "b").fingerprint


def agree_with_kenlm(model, path, lines):
    peer = pytest.importorskip("kenlm").Model(str(path))
    for line in lines:
        expected = [score for score, _, _ in peer.full_scores(line)]
        np.testing.assert_allclose(model.word_scores(line) / math.log(10), expected, atol=2e-5, rtol=1e-6)


@pytest.mark.parametrize(("order", "prune"), [(2, 0), (3, 1), (5, 0)])
def test_our_models_score_as_in_kenlm(tmp_path, order, prune):
    write_arpa(model := kneser_ney(text(2), order, prune), tmp_path / "m.arpa")
    agree_with_kenlm(model, tmp_path / "m.arpa", text(3, 50, ["unseen", *WORDS]))


def test_english_scores_as_in_kenlm(tmp_path):
    write_arpa(model := asrlab.load_lm("english"), tmp_path / "m.arpa")
    lines = [one.text for name in ("demos", "starter") for one in asrlab.load_corpus(name).for_scoring]
    agree_with_kenlm(model, tmp_path / "m.arpa", lines)


def test_an4s_model_scores_as_in_kenlm(tmp_path):
    path = Path(os.environ.get("ASRLAB_DATA", "nowhere")) / "an4/etc/an4.lm"
    if not path.exists():
        pytest.skip("an4 is not under $ASRLAB_DATA")
    # KenLM takes no comment before the data, and only tabs between fields.
    head, body = path.read_text().rpartition("\\data\\\n")[1:]
    rows = [line.split() for line in body.splitlines()]
    rows = [row if len(row) != 3 or row[1:] != ["<s>", "</s>"] else [row[0], "<s> </s>"] for row in rows]
    (tmp_path / "m.arpa").write_text(
        head + "\n".join((" " if "ngram" in r else "\t").join(r) for r in rows) + "\n"
    )
    lines = ["", *(one.text.upper() for one in asrlab.load_corpus("an4").utterances)]
    agree_with_kenlm(read_arpa(path), tmp_path / "m.arpa", lines)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-0.9\tSTOP GO", "-0.9\tSTOP", "line 17: expected a log-probability, 2 word"),
        ("-0.9\tSTOP GO", "x\tSTOP GO", "line 17: expected a number"),
        ("-0.9\tSTOP GO", "0.9\tSTOP GO", "line 17: 0.9 and 0.0 cannot be"),
        ("-0.9\tSTOP GO", "nan\tSTOP GO", "line 17: nan"),
        ("-0.9\tSTOP GO", "-0.9\tSTOP WEST", "line 17: the word 'WEST' is not among"),
        ("-0.9\tSTOP GO", "-0.9\tSTOP </s>", "line 17: this n-gram is listed twice"),
        ("<s> GO STOP", "GO GO STOP", "line 20: this n-gram's first words are not listed"),
        ("ngram 2=3", "ngram 2=4", "line 19: the header promises 4 2-grams, not 3"),
        ("ngram 2=3", "ngram 2=900000000", "line 4: past the limit"),
        ("\\3-grams:", "\\4-grams:", r"line 19: expected \\3-grams:"),
        ("\\end\\", "", "cut short"),
        ("\\data\\\n", "", "not an ARPA file"),
        ("</s>", "END", "</s> is not among"),
    ],
)
def test_a_malformed_line_is_named(tmp_path, old, new, message):
    (tmp_path / "m.arpa").write_text(ARPA.replace(old, new))
    with pytest.raises(ValueError, match=f"m.arpa.*{message}"):
        read_arpa(tmp_path / "m.arpa")


@pytest.mark.parametrize("name", ["m.arpa", "m.arpa.gz", "m.arpa.xz", "m.npz"])
def test_damage_gives_a_model_or_a_message(tmp_path, name):
    asrlab.save_lm(kneser_ney(text(0, 5)), tmp_path / name)
    clean, draw, refused = (tmp_path / name).read_bytes(), random.Random(0), 0
    for trial in range(150):
        at, path = draw.randrange(len(clean)), tmp_path / f"{trial}{name}"
        path.write_bytes(
            clean[:at]
            + draw.choice([b"", b"9", b"\xff", b"\n", b" "])
            + clean[at + draw.choice([1, 9, 999]) :]
        )
        refused += 1
        with suppress(ValueError, OSError):
            assert math.isfinite(asrlab.load_lm(path).score("a band"))
            refused -= 1
    assert refused > 50


@pytest.mark.parametrize("subwords", [False, True])
def test_token_scores_add_up_to_the_words(subwords):
    model, lines = kneser_ney(text(4)), text(5, 40, [*WORDS[:5], "ba", "bandana", "d"])
    tokens = Subwords.from_texts(lines, 12) if subwords else Characters.from_texts(lines)
    scorer, spelled = model.scorer(tokens), [Hypothesis(tuple(tokens.encode(f" {line}  "))) for line in lines]
    unknown = [sum(len(word) for word in line.split() if word not in WORDS) for line in lines]
    expected = [model.score(line) + LETTER * letters for line, letters in zip(lines, unknown, strict=True)]
    np.testing.assert_allclose(scorer.totals(spelled), expected, atol=1e-4)
    np.testing.assert_allclose(Scorer.totals(scorer, spelled), expected, atol=1e-4)  # a token at a time


def test_each_chinese_character_is_a_word():
    model, tokens = kneser_ney(["你好", "你们好 ok"]), Characters(tuple(" ko你们好"))
    total = model.scorer(tokens).totals([Hypothesis(tuple(tokens.encode("ok你好")))])
    assert total[0] == pytest.approx(model.score(["ok", "你", "好"]), abs=1e-5)
