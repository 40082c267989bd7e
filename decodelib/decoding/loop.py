"""The one decoding loop. A single prompt, a stream and a batch are three ways to call it."""

import time
from collections.abc import Iterator, Sequence

from decodelib import limits
from decodelib.decoding.draw import checked_seed, row_seed
from decodelib.decoding.row import Row
from decodelib.decoding.text import Stop, TextStream, checked_stops
from decodelib.decoding.trace import Step, Trace, check_room_for_logits
from decodelib.model.language_model import LanguageModel, Prompt
from decodelib.model.reader import Reader, check_model
from decodelib.rules.own import OwnRules
from decodelib.rules.protocol import Rule, checked_rules, is_pure
from decodelib.rules.watch import fingerprint

BATCH_ROWS = 32  # more rows at once gain little on a CPU
BATCH_SLOTS = 8_192  # rows x tokens in one cache: 0.6 GB for GPT-2


def decode(lm: LanguageModel, rows: list[Row], use_cache: bool) -> Iterator[Step]:
    """Run the model, add a token to each row, drop the rows that have ended, and repeat."""
    reader = Reader(lm, max(row.full_length for row in rows), use_cache)
    while any(row.trace.stop_reason is None for row in rows):
        started = time.perf_counter()
        going = [i for i, row in enumerate(rows) if row.trace.stop_reason is None]
        rows = [rows[i] for i in going]
        reader.select(going)
        histories = [row.trace.history() for row in rows]
        logits = reader.logits(histories)[:, -1, :]  # (B, V)
        seconds = time.perf_counter() - started
        for row, z, history in zip(rows, logits, histories, strict=True):
            yield row.advance(z, history, seconds, lm.cropped(len(history)))


class Stream(Iterator[Step]):
    """Steps, computed as they are asked for. `.trace` holds the ones so far."""

    def __init__(self, row: Row, steps: Iterator[Step]) -> None:
        self.row, self.trace, self._steps = row, row.trace, steps

    def __next__(self) -> Step:
        step = next(self._steps, None)
        if step is not None:
            return step
        if self.trace.stop_reason is None:  # an exception ends a generator as if it had finished
            raise ValueError(
                "This stream was interrupted in the middle of a step, and cannot go on. Its text "
                "so far is in .trace.text. Start a new stream: .trace.seed gives the same text."
            )
        raise StopIteration


def stream(
    lm: LanguageModel,
    prompt: Prompt,
    rules: Sequence[Rule] = (),
    max_new_tokens: int = 50,
    seed: int | None = None,
    stop: Stop = None,
    use_cache: bool = True,
    keep_logits: bool = True,
    start: Sequence[int] = (),
) -> Stream:
    """Continue `prompt` one step at a time. The steps' texts join up to the whole text."""
    rows = start_rows(lm, [prompt], rules, max_new_tokens, seed, stop, keep_logits, start)
    return Stream(rows[0], decode(lm, rows, use_cache))


def generate(
    lm: LanguageModel,
    prompt: Prompt,
    rules: Sequence[Rule] = (),
    max_new_tokens: int = 50,
    seed: int | None = None,
    stop: Stop = None,
    use_cache: bool = True,
    keep_logits: bool = True,
    start: Sequence[int] = (),
) -> Trace:
    """Continue `prompt` until EOS, a stop string or `max_new_tokens`. No rules: pure sampling."""
    steps = stream(lm, prompt, rules, max_new_tokens, seed, stop, use_cache, keep_logits, start)
    for _ in steps:
        pass
    return steps.trace


def generate_batch(
    lm: LanguageModel,
    prompts: Sequence[Prompt],
    rules: Sequence[Rule] = (),
    max_new_tokens: int = 50,
    seed: int | None = None,
    stop: Stop = None,
    use_cache: bool = True,
    keep_logits: bool = True,
    start: Sequence[int] = (),
) -> list[Trace]:
    """Continue several prompts together. Repeat a prompt to get independent samples of it."""
    rows = start_rows(lm, prompts, rules, max_new_tokens, seed, stop, keep_logits, start)
    for group in groups(rows, lm.context_length):
        for _ in decode(lm, group, use_cache):
            pass
    return [row.trace for row in rows]


def groups(rows: list[Row], context_length: int) -> Iterator[list[Row]]:
    """Rows of similar length, so that little of each batch is padding."""
    group: list[Row] = []
    for row in sorted(rows, key=lambda row: row.full_length):
        if group and (
            len(group) == BATCH_ROWS
            or (len(group) + 1) * row.full_length > BATCH_SLOTS
            or row.full_length > 2 * group[0].full_length
            or row.full_length > context_length  # once cropped, it makes its batch start over
        ):
            yield group
            group = []
        group.append(row)
    if group:
        yield group


def start_rows(
    lm: LanguageModel,
    prompts: Sequence[Prompt],
    rules: Sequence[Rule],
    max_new_tokens: int,
    seed: int | None,
    stop: Stop,
    keep_logits: bool,
    start: Sequence[int] = (),
) -> list[Row]:
    """Check the whole request before any of it runs."""
    check_model(lm)
    if isinstance(prompts, str):
        raise TypeError("prompts must be a list of prompts. For a single one, call generate.")
    limits.check_count("The number of prompts", len(prompts), 0, limits.MAX_PROMPTS)
    limits.check_count("max_new_tokens", max_new_tokens, 0, limits.MAX_NEW_TOKENS)
    rules, stops, seed = checked_rules(rules), checked_stops(stop), checked_seed(seed)
    if keep_logits:  # the model's logits must fit, and so must what the rules' records add
        recorded = sum(not is_pure(rule) for rule in rules)
        check_room_for_logits(len(prompts) * max_new_tokens * max(1, recorded), lm.tokenizer)
    own, fingerprints = OwnRules(rules), [fingerprint(rule) for rule in rules]
    start, rows, total = lm.tokenizer.checked(start), [], 0
    for index, prompt in enumerate(prompts):
        ids = lm.prompt_ids(prompt)
        trace = Trace(lm.tokenizer, ids, rules, row_seed(seed, index), fingerprints)
        output = TextStream(lm.tokenizer, stops, max_new_tokens)
        rows.append(Row(trace, output, own, keep_logits, start))
        total += rows[-1].full_length
        limits.check_count("The number of tokens in a batch", total, 0, limits.MAX_BATCH_TOKENS)
    return rows
