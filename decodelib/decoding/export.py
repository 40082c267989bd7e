"""A list of rules as code to paste elsewhere: for decodelib, or for transformers."""

import dataclasses
import inspect
import textwrap
from collections.abc import Sequence
from typing import Any

from decodelib.model.files import COURSE_MODELS
from decodelib.model.language_model import LanguageModel, Prompt
from decodelib.rules.constraints import MinLength
from decodelib.rules.filters import GREEDY_BELOW, MinP, Temperature, TopK, TopP, Typical
from decodelib.rules.penalties import NoRepeatNgram, RepetitionPenalty
from decodelib.rules.protocol import Rule, is_built_in, rule_name

# generate's keyword for each rule, in the one order in which transformers applies them.
KEYWORDS = {
    RepetitionPenalty: "repetition_penalty",
    NoRepeatNgram: "no_repeat_ngram_size",
    MinLength: "min_new_tokens",
    Temperature: "temperature",
    TopK: "top_k",
    TopP: "top_p",
    MinP: "min_p",
    Typical: "typical_p",
}
# Every keyword switched off, or a model's own generation_config.json would fill the gaps.
NEUTRAL = {"temperature": 1.0, "top_k": 0, "top_p": 1.0, "repetition_penalty": 1.0}


class NotExpressible(ValueError):
    """transformers' generate has no keywords for these rules."""


def transformers_settings(rules: Sequence[Rule]) -> dict[str, Any]:
    """The keywords that make transformers' generate sample from the same distribution."""
    for rule in rules:
        if type(rule) not in KEYWORDS:
            raise NotExpressible(f"transformers' generate has no setting for {rule_name(rule)}.")
    kinds: list[Any] = [type(rule) for rule in rules]
    if kinds != (their_order := [kind for kind in KEYWORDS if kind in kinds]):
        names = ", ".join(kind.__name__ for kind in their_order)
        raise NotExpressible(
            f"transformers' generate applies each rule once, in this order: {names}."
        )

    settings = {
        KEYWORDS[kind]: next(iter(vars(rule).values()))
        for kind, rule in zip(kinds, rules, strict=True)
    }
    for name in settings.keys() & {"temperature", "repetition_penalty"}:
        settings[name] = float(settings[name])  # it refuses whole numbers for these
    if settings.get("temperature", 1) < GREEDY_BELOW:  # one token is left: no filter matters
        before = list(KEYWORDS.values())[:3]
        return {"do_sample": False, "repetition_penalty": 1.0} | {
            k: v for k, v in settings.items() if k in before
        }
    return {"do_sample": True} | NEUTRAL | settings


def transformers_code(
    lm: LanguageModel, prompt: Prompt, rules: Sequence[Rule], tokens: int, seed: int
) -> str:
    try:
        settings = transformers_settings(rules)
    except NotExpressible as reason:
        advice = f"{reason} Use the decodelib code, or write a transformers LogitsProcessor."
        return textwrap.indent(textwrap.fill(advice, 90), "# ")
    name = COURSE_MODELS[lm.name].repo if lm.name in COURSE_MODELS else lm.name
    ids = lm.prompt_ids(prompt)[-(lm.context_length - tokens) :]  # transformers does not crop
    text = lm.tokenizer.decode(ids)
    is_plain = lm.tokenizer.encode(text) == ids
    source = f"tokenizer.encode({text!r}, add_special_tokens=False)" if is_plain else repr(ids)
    arguments = ", ".join(f"{key}={value!r}" for key, value in settings.items())
    return f"""import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained({name!r})
model = AutoModelForCausalLM.from_pretrained({name!r}, dtype=torch.float32)
ids = torch.tensor([{source}])
torch.manual_seed({seed})  # other random numbers: the same distribution, but another sample
output = model.generate(
    ids, attention_mask=torch.ones_like(ids), max_new_tokens={tokens},
    {arguments},
)
print(tokenizer.decode(output[0, ids.shape[1]:], skip_special_tokens=True))"""


def decodelib_code(
    lm: LanguageModel, prompt: Prompt, rules: Sequence[Rule], tokens: int, seed: int
) -> str:
    definitions = "".join(f"{definition(rule)}\n" for rule in rules if not is_built_in(rule))
    return f"""import torch
import decodelib as dl

{definitions}lm = dl.load({lm.name!r}, precision={lm.precision!r})
rules = [{", ".join(map(rule_code, rules))}]
print(dl.generate(lm, {prompt!r}, rules, max_new_tokens={tokens}, seed={seed}).text)"""


def rule_code(rule: Any) -> str:
    if not is_built_in(rule):
        return rule.__name__ if is_named_function(rule) else "my_rule"
    fields = [field.name for field in dataclasses.fields(rule) if field.init]
    arguments = ["lm.tokenizer" if f == "tokenizer" else repr(getattr(rule, f)) for f in fields]
    return f"dl.{type(rule).__name__}({', '.join(arguments)})"


def is_named_function(rule: Any) -> bool:
    return inspect.isfunction(rule) and rule.__name__.isidentifier()


def definition(rule: Rule) -> str:
    """The source of a student's own rule."""
    if is_named_function(rule):
        return textwrap.dedent(inspect.getsource(rule))
    return "# Define my_rule here: only a function made with def can be copied out.\n"
