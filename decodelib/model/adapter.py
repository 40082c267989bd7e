"""Any causal model that transformers knows, behind the same few calls as our GPT-2."""

import inspect
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import llguidance
import torch
import transformers
from torch import Tensor, nn

from decodelib.model.files import ModelError
from decodelib.model.language_model import LanguageModel
from decodelib.model.precision import swap_linear_layers
from decodelib.model.tokenizer import Tokenizer

SAFELY = {"local_files_only": True, "trust_remote_code": False}
REWINDABLE_LAYERS = {"full_attention", "sliding_attention", "chunked_attention"}


class HFCache:
    """transformers' growing cache, with KVCache's names."""

    def __init__(self, capacity: int) -> None:
        # Given no config it keeps every token, even in sliding-window layers, so it can rewind.
        self.inner = transformers.DynamicCache()
        self.capacity = capacity
        self.length = 0

    def truncate(self, length: int) -> None:
        if length < self.length:
            self.inner.crop(length - self.length)  # negative: how many to drop
            self.length = length

    def select(self, rows: Sequence[int], shared: Sequence[int]) -> None:
        self.inner.reorder_cache(torch.tensor(rows))


class HFNetwork(nn.Module):
    """A transformers model that is called like GPT2."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.accepts = set(inspect.signature(model.forward).parameters)
        # A recurrent state cannot be rewound, so such a model rereads the text at every step.
        kinds = set(getattr(model.config.get_text_config(), "layer_types", None) or [])
        self.has_cache = "cache" in self.accepts and kinds <= REWINDABLE_LAYERS

    def new_cache(self, rows: int, capacity: int) -> HFCache | None:
        return HFCache(capacity) if self.has_cache else None

    def forward(
        self,
        ids: Tensor,
        cache: HFCache | None = None,
        padding: Tensor | None = None,
        last: int | None = None,
    ) -> Tensor:
        """(B, T) ids -> (B, last, V) logits"""
        T = ids.shape[1]
        S = T + (cache.length if cache else 0)
        inputs: dict[str, Any] = {"logits_to_keep": last or T}
        if padding is not None:
            positions = torch.arange(S, device=ids.device) - padding[:, None]  # (B, S)
            inputs["attention_mask"] = (positions >= 0).long()
            inputs["position_ids"] = positions[:, -T:].clamp(min=0)
        inputs = {name: value for name, value in inputs.items() if name in self.accepts}
        if cache:
            inputs["cache"], cache.length = cache.inner, S
        logits = self.model(ids, use_cache=cache is not None, **inputs).logits
        return logits[:, -(last or T) :].float()


def load_with_transformers(
    name: str, folder: Path, precision: str, device: torch.device, fast: bool
) -> LanguageModel:
    if precision not in ("fp32", "fp16"):
        raise ValueError(
            f"precision must be fp32 or fp16 for {name}: {precision} is for GPT-2 only."
        )
    transformers.logging.disable_progress_bar()
    try:
        config = transformers.AutoConfig.from_pretrained(folder, **SAFELY)
        require_causal(config)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **SAFELY)
        model = transformers.AutoModelForCausalLM.from_pretrained(
            folder, dtype=torch.float32, use_safetensors=True, **SAFELY
        )
        sizes = config.get_text_config()
        ours = wrap_tokenizer(tokenizer, model.generation_config.eos_token_id, sizes.vocab_size)
    except (OSError, ValueError) as error:
        raise ModelError(f"Cannot load {name}: {error}") from None

    net = HFNetwork(model.requires_grad_(False))
    if net.has_cache:  # recurrent layers read their weights directly
        swap_linear_layers(model, precision, fast)
    marked, bare = (tokenizer.encode("a", add_special_tokens=add) for add in (True, False))
    template = partial(tokenizer.apply_chat_template, tokenize=False, add_generation_prompt=True)
    return LanguageModel(
        name,
        net.to(device).eval(),
        ours,
        context_length=getattr(sizes, "max_position_embeddings", None) or 2048,
        start_id=ours.eos_ids[0] if tokenizer.bos_token_id is None else tokenizer.bos_token_id,
        precision=precision,
        device=device,
        prefix_ids=marked[: marked.index(bare[0])],
        chat_template=template if tokenizer.chat_template else None,
    )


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


def wrap_tokenizer(tokenizer: Any, eos: int | list[int] | None, vocab_size: int) -> Tokenizer:
    eos = tokenizer.eos_token_id if eos is None else eos
    if eos is None or not tokenizer.is_fast:
        raise ValueError("its tokenizer needs a tokenizer.json and an end-of-text token.")
    eos_ids = tuple(eos) if isinstance(eos, list) else (eos,)
    # llguidance knows how each family of tokenizers spells bytes. It marks specials with 0xFF.
    table = llguidance.LLTokenizer(tokenizer.backend_tokenizer.to_str(), None, eos_ids[0], [])
    known = range(min(table.vocab_size, vocab_size))
    pieces = [table.decode_bytes([i]) for i in known] + [b""] * (vocab_size - len(known))
    special = {i for i in known if table.is_special_token(i)}
    for i in special:
        pieces[i] = (tokenizer.convert_ids_to_tokens(i) or "").encode()
    split = partial(tokenizer.encode, add_special_tokens=False, verbose=False)
    return Tokenizer(tuple(pieces), split, eos_ids, frozenset(special | set(eos_ids)))
