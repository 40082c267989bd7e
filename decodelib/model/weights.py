"""Fill a GPT-2 from a published checkpoint."""

import dataclasses
from pathlib import Path

from torch import nn

from decodelib.model.gpt2 import GPT2, Block, Config
from decodelib.model.mapped import checkpoint_weights, shared_weights
from decodelib.model.precision import convert_block, head_layer, swap_linear_layers
from decodelib.model.settings import read_settings

# Variants of GPT-2 exist that change these. Ours is the original.
ORIGINAL = {
    "activation_function": "gelu_new",
    "add_cross_attention": False,
    "n_inner": None,
    "scale_attn_by_inverse_layer_idx": False,
    "scale_attn_weights": True,
    "tie_word_embeddings": True,
    "architectures": ["GPT2LMHeadModel"],
}


def gpt2_config(folder: Path) -> Config | None:
    """The sizes of the model in `folder`, or None if it is not a plain GPT-2."""
    settings = read_settings(folder / "config.json")
    is_plain = settings.get("model_type") == "gpt2" and all(
        settings.get(key, value) == value for key, value in ORIGINAL.items()
    )
    if not (is_plain and (folder / "model.safetensors").exists()):
        return None
    names = {field.name for field in dataclasses.fields(Config)}
    return Config(**{key: value for key, value in settings.items() if key in names})


def map_gpt2(folder: Path, config: Config, sha256: str, fast: bool) -> GPT2:
    """In fp32, with no copy of the weights. The file must stay as it is while the model lives."""
    net, stored = GPT2(config), shared_weights(folder / "model.safetensors", sha256)
    for name, parameter in net.named_parameters():
        parameter.data = stored[name]
    swap_linear_layers(net, "fp32", fast)
    return net.eval()


def fill(module: nn.Module, prefix: str, file: Path) -> None:
    """Copy one module's weights from the checkpoint."""
    stored = checkpoint_weights(file)  # afresh each time, so that the pages it reads are let go
    for name, parameter in module.named_parameters(prefix):
        parameter.copy_(stored[name])


def load_gpt2(folder: Path, config: Config, precision: str, fast: bool) -> GPT2:
    """Read and convert one block at a time, so that a 16-bit model is never whole in fp32."""
    net, file = GPT2(config), folder / "model.safetensors"
    for name in ("wte", "wpe", "ln_f"):
        fill(net.get_submodule(name), name, file)
    net.set_submodule("lm_head", head_layer(net.wte.weight, net.ln_f, precision, fast))
    if precision != "fp32":  # the head now has its own copy of this table
        net.wte.half()
    for layer, block in enumerate(net.h):
        assert isinstance(block, Block)
        fill(block, f"h.{layer}", file)
        convert_block(block, precision, fast)
    return net.eval()
