"""Load any causal model or tokenizer that transformers knows."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import llguidance
import torch
import transformers
from torch import nn
from transformers.pytorch_utils import Conv1D

from decodelib.model.files import ModelError
from decodelib.model.hf_network import HFNetwork
from decodelib.model.hf_trials import keep_exact_shortcuts
from decodelib.model.language_model import LanguageModel
from decodelib.model.precision import linear_layer, swap_linear_layers
from decodelib.model.prompts import Messages
from decodelib.model.settings import end_tokens
from decodelib.model.tokenizer import Tokenizer

NO_DOWNLOADS_OR_CODE = {"local_files_only": True, "trust_remote_code": False}


def load_network(name: str, folder: Path, precision: str, fast: bool) -> HFNetwork:
    if precision not in ("fp32", "fp16"):
        raise ValueError(
            f"precision must be fp32 or fp16 for {name}: {precision} is for GPT-2 only."
        )
    transformers.logging.disable_progress_bar()
    with load_errors(name):
        config = transformers.AutoConfig.from_pretrained(folder, **NO_DOWNLOADS_OR_CODE)
        require_causal(config)
        model = transformers.AutoModelForCausalLM.from_pretrained(
            folder, dtype=torch.float32, use_safetensors=True, **NO_DOWNLOADS_OR_CODE
        )
        net = HFNetwork(model.requires_grad_(False)).eval()
        keep_exact_shortcuts(net, config.get_text_config().vocab_size)
    if precision != "fp32":
        require_swappable(name, net, precision)
    if net.has_cache:  # recurrent layers read their linear layers' weights directly
        swap_linear_layers(model, precision, fast)
        swap_conv1d_layers(model, precision, fast)
    else:
        message = f"{name} has no cache that can be rewound, so each step rereads the whole text."
        warnings.warn(message, stacklevel=3)
    return net.eval()


def with_tokenizer(
    name: str, folder: Path, net: nn.Module, precision: str, device: torch.device
) -> LanguageModel:
    """Join a network, ours or transformers', to the tokenizer in `folder`."""
    with load_errors(name):
        config = transformers.AutoConfig.from_pretrained(folder, **NO_DOWNLOADS_OR_CODE)
        sizes = config.get_text_config()
        theirs = transformers.AutoTokenizer.from_pretrained(folder, **NO_DOWNLOADS_OR_CODE)
        eos_ids = end_tokens(folder, theirs.eos_token_id, sizes.vocab_size)
        ours = wrap_tokenizer(theirs, eos_ids, sizes.vocab_size)
    marked, bare = (theirs.encode("a", add_special_tokens=add) for add in (True, False))
    return LanguageModel(
        name,
        net,
        ours,
        context_length=getattr(sizes, "max_position_embeddings", None) or 2048,
        start_id=eos_ids[0] if theirs.bos_token_id is None else theirs.bos_token_id,
        precision=precision,
        device=device,
        prefix_ids=marked[: marked.index(bare[0])],
        chat_template=partial(apply_chat_template, theirs) if theirs.chat_template else None,
    )


@contextmanager
def load_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise ModelError(f"Cannot load {name}: {error}") from None


def require_causal(config: Any) -> None:
    """transformers would put a causal head on BERT and only warn."""
    causal = transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    is_encoder = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not getattr(
        config, "is_decoder", False
    )
    if type(config) not in causal or is_encoder or config.is_encoder_decoder:
        raise ValueError(
            f"it is a {config.model_type} model, not a causal language model. decodelib needs a "
            "model that predicts each token from the ones before it, such as gpt2."
        )


def require_swappable(name: str, net: HFNetwork, precision: str) -> None:
    """Refuse a precision that some of the model's weight matrices would not get."""
    others = {
        type(layer).__name__
        for layer in net.modules()
        if type(layer) not in (nn.Linear, Conv1D)
        and not isinstance(layer, nn.Embedding)  # a table that is looked up, never multiplied
        and any(weight.dim() > 1 for weight in layer.parameters(recurse=False))
    }
    if others or not net.has_cache:
        layers = f"its {', '.join(sorted(others))} layers" if others else "a model with no cache"
        raise ValueError(
            f"precision must be fp32 for {name}: {layers} cannot be put in {precision}."
        )


def swap_conv1d_layers(model: nn.Module, precision: str, fast: bool) -> None:
    """Conv1D is transformers' name for a linear layer whose weights are (in, out)."""
    for path in [path for path, layer in model.named_modules() if type(layer) is Conv1D]:
        layer: Any = model.get_submodule(path)
        weight = nn.Parameter(layer.weight.T.contiguous(), requires_grad=False)  # (out, in)
        model.set_submodule(path, linear_layer(weight, layer.bias, precision, fast))


def wrap_tokenizer(tokenizer: Any, eos_ids: tuple[int, ...], vocab_size: int) -> Tokenizer:
    if not (eos_ids and tokenizer.is_fast):
        raise ValueError("its tokenizer needs a tokenizer.json and an end-of-text token.")
    # llguidance knows how each family of tokenizers spells bytes. It marks specials with 0xFF.
    table = llguidance.LLTokenizer(tokenizer.backend_tokenizer.to_str(), None, eos_ids[0], [])
    known = range(min(table.vocab_size, vocab_size))
    pieces = [table.decode_bytes([i]) for i in known] + [b""] * (vocab_size - len(known))
    special = {i for i in known if table.is_special_token(i)}
    for i in special:
        pieces[i] = (tokenizer.convert_ids_to_tokens(i) or "").encode()
    split = partial(tokenizer.encode, add_special_tokens=False, verbose=False)
    return Tokenizer(tuple(pieces), split, eos_ids, frozenset(special | set(eos_ids)))


def apply_chat_template(tokenizer: Any, messages: Messages) -> str:
    try:
        return tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    except jinja2.TemplateError as error:  # such as for roles that do not alternate
        raise ValueError(f"The model's chat template refuses these messages: {error}") from None
