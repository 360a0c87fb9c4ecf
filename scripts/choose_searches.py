"""Make the trigram `english` a small shipped model's default, if it cuts its development errors by a tenth.

    python scripts/choose_searches.py [NAME...]

Run it after `benchmarks/presets.py --ship`. It also rewrites the scores on the models' cards.
"""

import sys
from pathlib import Path

import asrlab
from asrlab.models import save
from asrlab.paths import DATA
from asrlab.presets import preset

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
from presets import CORPORA, SHIPPED, scores

if __name__ == "__main__":
    dev = [one for name in CORPORA for one in asrlab.load_corpus(name).dev]
    for name in sys.argv[1:] or SHIPPED:
        if preset(name).lm:  # it has a trigram of its own
            continue
        plain = asrlab.load(name, "cpu").with_search(search := preset(name).search)
        fused = plain.with_search(
            asrlab.tune(plain, dev, search.with_lm("english", lm_weight=0.15, bonus=search.bonus + 0.4))
        )
        before, after = (float(asrlab.evaluate(each, dev).wer) for each in (plain, fused))
        model = fused if after <= 0.9 * before else plain
        model.card = model.card | {"scores": scores(model)}
        save(model, DATA / "models" / name, half=True)
        print(
            f"{name}: dev WER {before:.1%}, with the trigram {after:.1%}; {model.card['scores']}", flush=True
        )
