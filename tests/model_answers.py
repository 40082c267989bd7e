"""As in answers.py, for the primer and for the exercises that run a model.

A wrong answer that is a tuple is the solution with that edit.
"""

import math

import torch

import decodelib as dl
from tests.helpers import GREEDY


def places(lm, ids):
    rows = lm.logits(ids).argsort(dim=-1, descending=True).tolist()
    return [rows[t - 1].index(ids[t]) + 1 for t in range(1, len(ids))]


def maps(lm, ids):
    return lm.net.attention_maps(torch.tensor([ids])).squeeze(1)


def leads(lm, ids, steps):
    rows = [step.logits.sort().values for step in greedy_steps(lm, ids, steps)]
    return [row[-1] - row[-2] for row in rows]


def greedy_steps(lm, ids, count):
    """Past any EOS."""
    steps = []
    for _ in range(count):
        steps += dl.generate(lm, ids + [step.token for step in steps], GREEDY, 1).steps
    return steps


def sampled(lm, ids, t, us):
    if not us:
        return []
    token = dl.draw(dl.distribution(lm.logits(ids, last=1)[0], [dl.Temperature(t)]), us[0])
    return [token, *sampled(lm, [*ids, token], t, us[1:])]


def sizes(lm, ids, p):
    totals = lm.logits(ids).softmax(-1).sort(descending=True).values.cumsum(-1)
    return ((totals < p).sum(-1) + 1).tolist()


def first_repeat(lm, ids, n, limit):
    text = ids + [step.token for step in greedy_steps(lm, ids, limit)]
    runs = [tuple(text[i : i + n]) for i in range(len(text) - n + 1)]
    counts = (i + n - len(ids) for i, run in enumerate(runs) if runs.index(run) < i)
    return next((count for count in counts if count > 0), limit)


def with_a_reader(lm, ids, steps):
    reader, text = dl.Reader(lm), list(ids)
    for _ in range(steps):
        text.append(int(reader.next_logits(text).argmax()))
    return text[len(ids) :]


def best_pair(lm, ids, width):
    firsts = lm.logits(ids)[-1].argsort(descending=True)[:width].tolist()
    pairs = [[first, int(lm.logits([*ids, first])[-1].argmax())] for first in firsts]
    return max(pairs, key=lambda pair: lm.score(ids, pair))


def write_until(lm, prompt, is_done, limit):
    steps = dl.stream(lm, prompt, GREEDY, limit)
    next((None for _ in steps if is_done(steps.trace.text)), None)
    return steps.trace.text


def acceptance(target, draft, ids):
    gaps = (target.logits(ids).softmax(-1) - draft.logits(ids).softmax(-1)).abs()
    return (1 - gaps.sum(-1) / 2).tolist()


def without_letter(lm, prompt, letter, limit):
    def rule(logits, history):
        for token, piece in enumerate(lm.tokenizer.pieces):
            if letter in piece.decode(errors="ignore").casefold() and token not in history.eos_ids:
                logits[token] = -math.inf
        return logits

    return dl.generate(lm, prompt, [rule, dl.TopK(1)], limit).text


def label_shares(lm, examples, text, labels):
    prompt = "\n".join([*map(": ".join, examples), text + ":"])
    chances = [math.exp(lm.score(prompt, f" {label}")) for label in labels]
    return [chance / sum(chances) for chance in chances]


def most_fluent(lm, prompt, texts):
    ids = list(map(lm.tokenizer.encode, texts))
    return min(
        (-lm.score(prompt, each) / len(each), t) for each, t in zip(ids, texts, strict=True)
    )[1]


def one_by_one(lm, prompts):
    return torch.stack([lm.logits(ids)[-1].softmax(-1) for ids in prompts])


ANSWERS = {
    "last_position": [lambda z: z.transpose(0, 1)[-1], ("-1, :", ":, -1"), ("-1,", "-1:,")],
    "row_shares": [
        lambda t: (t.T / t.sum(1)).T,
        (", keepdim=True", ""),
        ("dim=-1", "dim=0"),
        lambda t: t / t.sum(),
    ],
    "hide_future": [
        lambda z: z + torch.full_like(z, -math.inf).triu(1),
        (" > ", " < "),
        (" > ", " >= "),
    ],
    "pair_scores": [lambda q, k: (q[:, None] * k).sum(-1), (".T", ""), ("@ keys.T", "* keys")],
    "chosen_probs": [
        lambda p, ids: p[range(len(ids)), ids],
        ("[:, 0]", ""),
        lambda p, ids: p[:, ids],
    ],
    "guess_places": [places, ("1 + ", ""), (" > ", " < "), ("ids[:t]", "ids[: t + 1]")],
    "looking_back": [
        lambda lm, ids: maps(lm, ids).diagonal(-1, -2, -1).mean(-1),
        ("(len(ids) - 1)", "len(ids)"),
        lambda lm, ids: maps(lm, ids).diagonal(0, -2, -1).mean(-1),
        ("t, t - 1", "t - 1, t"),
    ],
    "greedy_leads": [
        leads,
        ("[-1].topk", "[-1].softmax(-1).topk"),
        ("topk(2)", "topk(3)", "values[1]", "values[-1]"),
        ("ids = ids + [tokens[0].item()]", "pass"),
    ],
    "sample_ids": [
        sampled,
        ("return written", "return ids + written"),
        ("dl.draw(probs, u)", "int(probs.argmax())"),
        (" / T", ""),
        ("ids + written", "ids"),
    ],
    "nucleus_sizes": [sizes, ("(ids)]", "(ids)[:-1]]"), (".sum())", ".sum()) - 1")],
    "first_repeat": [
        first_repeat,
        ("return count", "return count - 1"),
        ("return count", "return len(text)"),
    ],
    "cached_greedy": [
        with_a_reader,
        ("[unread]), cache)", "[ids + written]))"),
        ("- 1)", ")", "    return", "    lm.net(torch.tensor([unread]), cache)\n    return"),
    ],
    "best_pair": [best_pair, ("topk(width)", "topk(3)"), (" * after.max()", "")],
    "write_until": [
        write_until,
        ("dl.stream", "dl.generate", "limit):\n        text", "limit).steps:\n        text"),
        ("break", "return text.removesuffix(step.text)"),
        ("is_done(text)", "is_done(step.text)"),
    ],
    "batch_probs": [
        lambda lm, prompts: dl.Reader(lm).logits(prompts)[:, -1].softmax(-1),
        ("[0] * (width - len(ids)) + ids", "ids + [0] * (width - len(ids))"),
        one_by_one,
    ],
    "acceptance_along": [
        acceptance,
        ("torch.minimum(p, q)", "(p - torch.minimum(p, q))"),
        ("torch.minimum(p, q)", "(p * q)"),
    ],
    "without_letter": [
        without_letter,
        ("has_it[list(lm.tokenizer.eos_ids)] = False", "pass"),
        (" in piece.lower()", " == piece.lower()"),
        (".lower()", ""),
    ],
    "label_shares": [label_shares, ("softmax(dim=-1)", "exp()"), ('" " + label', "label")],
    "most_fluent": [
        most_fluent,
        ("max(", "min("),
        lambda lm, prompt, texts: texts.index(most_fluent(lm, prompt, texts)),
        (" / len(lm.tokenizer.encode(text))", ""),
    ],
}
