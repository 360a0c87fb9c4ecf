"""The commands that check a corpus and train on it."""

import json
from argparse import Namespace
from dataclasses import replace

import asrlab
from asrlab.commands.options import complain
from asrlab.files import COMPRESSORS, must_be_new


def corpus(arguments: Namespace) -> int:
    """Check and summarise a corpus, and perhaps split it."""
    found = asrlab.load_corpus(arguments.corpus)
    if arguments.split:
        found = asrlab.corpora.with_held_out_parts(found, arguments.share, arguments.seed)
        asrlab.corpora.write_manifest(found, arguments.split)
    summary = asrlab.corpora.summarise(found)
    if arguments.json:
        parts = [name for name, part in found.parts.items() for _ in part]
        for one, seconds, part in zip(found.utterances, summary.seconds, parts, strict=True):
            row = {"audio": str(one.audio), "text": one.text, "seconds": seconds, "speaker": one.speaker}
            span = {"offset": one.start, "end": one.end} if one.clip.is_segment else {}
            print(json.dumps(row | {"part": part} | span))
    else:
        print(summary, *[f"The split is in {arguments.split}"] * bool(arguments.split), sep="\n")
    for problem in summary.problems:
        complain(problem)
    return 1 if summary.problems else 0


def train(arguments: Namespace) -> None:
    """Train a preset or fine-tune a model into a folder, or resume the run that is there."""
    start = asrlab.load(arguments.preset, "cpu") if arguments.fine_tune else None
    preset = (
        asrlab.presets.fine_tuning(start)
        if start
        else asrlab.presets.preset(arguments.preset, arguments.size)
    )
    if arguments.subwords is not None:
        preset = replace(preset, subwords=arguments.subwords)
    if arguments.dictionary is not None:
        if preset.hmm is None:
            raise ValueError("--dictionary is for the HMM presets: monophone, triphone and dnn-hmm")
        preset = replace(preset, hmm=replace(preset.hmm, dictionary=arguments.dictionary))
    options = {name: getattr(arguments, name) for name in ("steps", "seed", "device", "shard")}
    card = asrlab.train(preset, arguments.corpus, arguments.out, start=start, **options).card
    if asrlab.training.processes.rank():
        return
    print(f"Saved in {arguments.out}: {card['steps']:,} steps in {card['seconds']:.0f} s on {card['device']}")
    if card["skipped"]:
        complain(f"{card['skipped']:,} times, an utterance was left out for having more letters than frames")


def lm(arguments: Namespace) -> None:
    """Train a language model on text."""
    given = {
        name: value for name in ("order", "prune", "steps") if (value := getattr(arguments, name)) is not None
    }
    if set(given) - ({"order", "prune"} if arguments.kind == "ngram" else {"steps"}):
        raise ValueError("--order and --prune are for an n-gram, and --steps for a network")
    recipe = asrlab.presets.LmRecipe(arguments.kind, **given)
    must_be_new(arguments.out, (".npz", ".arpa", *COMPRESSORS) if arguments.kind == "ngram" else (".npz",))
    tokens = asrlab.load(arguments.model, "cpu").tokens if arguments.model else None
    sentences = asrlab.presets.read_sentences(*arguments.sources)
    model = asrlab.train_lm(sentences, recipe, tokens=tokens, seed=arguments.seed, device=arguments.device)
    asrlab.save_lm(model, arguments.out)
    print(f"Saved in {arguments.out}: {model}, from {len(sentences):,} sentences")


def ablate(arguments: Namespace) -> int:
    """Train and score a study's variants, or resume that, and write its table and figure."""
    from asrlab.corpora.unlabelled import is_textless

    textless = [source for source in arguments.corpus if len(arguments.corpus) > 1 and is_textless(source)]
    corpora = [source for source in arguments.corpus if source not in textless]
    if len(corpora) != 1:
        raise ValueError("a study runs on one corpus with transcripts, and any manifests that have none")
    for source in textless:
        complain(f"{source}: no text was found, so it is unlabelled speech")
    unlabelled = [
        one for source in textless + arguments.unlabelled for one in asrlab.corpora.load_unlabelled(source)
    ]
    studies = [
        name if name == asrlab.studies.MEETING else asrlab.studies.study(name, arguments.size)
        for name in arguments.studies
    ]
    options = {
        name: getattr(arguments, name) for name in ("seeds", "steps", "device", "transfer_from", "model")
    }
    options |= {"unlabelled": unlabelled or None, "text": asrlab.presets.read_sentences(*arguments.text)}
    found = asrlab.ablate(studies, corpora[0], arguments.out, executor=arguments.workers, **options)
    print(*found, f"The figures and results.csv are in {arguments.out}", sep="\n\n")
    failed = [error for results in found for error in results.table.error if error]
    if failed:
        complain(f"{len(failed)} of the runs failed, and the same command tries them again: {failed[0]}")
    return 1 if failed else 0
