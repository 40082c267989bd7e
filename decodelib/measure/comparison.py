"""Continue the same prompts under several strategies, and score the results alike."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from decodelib.decoding.beam import BeamSettings, search_together
from decodelib.decoding.loop import BATCH_ROWS, BATCH_SLOTS, generate_batch
from decodelib.measure.passages import Passage
from decodelib.measure.texts import Estimate, bootstrap, diversity, repetition
from decodelib.model.language_model import LanguageModel
from decodelib.rules.constraints import MinLength
from decodelib.rules.protocol import Rule


@dataclass(frozen=True)
class Beam:
    """The one strategy that is not a list of rules."""

    beams: int


@dataclass(frozen=True)
class Result:
    perplexity: Estimate
    repetition: Estimate
    diversity: Estimate
    texts: list[str] = field(repr=False)
    passages: list[Passage] = field(repr=False)  # whose prompts they continue


Strategy = Sequence[Rule] | Beam | None  # None: what the passages' authors really wrote
Written = tuple[list[int], float]  # a continuation, and its mean loss under the model


def mean_loss(lm: LanguageModel, prompt: list[int], continuation: list[int]) -> float:
    """The average of -ln p over the continuation's tokens, under the model alone."""
    return -lm.score(prompt, continuation) / len(continuation)


def continuations(
    lm: LanguageModel, batch: Sequence[Passage], strategy: Strategy, seed: int
) -> list[Written]:
    prompts, tokens = [p.prompt for p in batch], len(batch[0].continuation)
    no_eos = MinLength(tokens)  # equal lengths, since a shorter text has less room to repeat
    if strategy is None:
        return [(p.continuation, mean_loss(lm, p.prompt, p.continuation)) for p in batch]
    if isinstance(strategy, Beam):
        searches = search_together(lm, prompts, BeamSettings([no_eos], strategy.beams, tokens))
        best = [search.hypotheses[0] for search in searches]
        return [(h.tokens, -h.log_prob / len(h.tokens)) for h in best]
    traces = generate_batch(lm, prompts, [no_eos, *strategy], tokens, seed, keep_logits=False)
    return [(t.tokens, -t.log_prob / len(t.steps)) for t in traces]


def batch_size(passage: Passage, strategy: Strategy) -> int:
    """How many passages like this one to continue at once."""
    if not isinstance(strategy, Beam):
        return BATCH_ROWS
    rows = min(BATCH_ROWS, BATCH_SLOTS // (len(passage.prompt) + len(passage.continuation)))
    return max(1, rows // max(1, strategy.beams))


def compare(
    lm: LanguageModel,
    passages: Sequence[Passage],
    strategies: Mapping[str, Strategy],
    seed: int = 0,
    progress: Callable[[str, float], None] = lambda name, share: None,
) -> dict[str, Result]:
    """Score each strategy. `progress` hears which one is running, and the share that is done."""
    results = {}
    for done, (name, strategy) in enumerate(strategies.items()):
        written: list[Written] = []
        size = batch_size(passages[0], strategy)
        for start in range(0, len(passages), size):
            progress(name, (done + start / len(passages)) / len(strategies))
            written += continuations(
                lm, passages[start : start + size], strategy, seed * len(passages) + start
            )
        texts, losses = zip(*written, strict=True)
        results[name] = Result(
            perplexity=Estimate(*map(math.exp, bootstrap(losses))),
            repetition=bootstrap([repetition(ids) for ids in texts]),
            diversity=bootstrap(diversity(texts)),
            texts=[lm.tokenizer.decode(ids) for ids in texts],
            passages=list(passages),
        )
    progress("Done", 1.0)
    return results


def measured_on(results: Mapping[str, Result]) -> str:
    """The text that the results are about. Results on different passages cannot be compared."""

    def describe(result: Result) -> str:
        first, count = result.passages[0], len(result.passages)
        return (
            f"{count} passages of {len(first.continuation)} tokens from {first.source or 'a text'}"
        )

    (name, first), *others = results.items()
    for other_name, other in others:
        if other.passages != first.passages:
            raise ValueError(
                f"These results are about different passages: {name!r} used {describe(first)}, and "
                f"{other_name!r} used {describe(other)}. Run all the strategies again."
            )
    return describe(first)
