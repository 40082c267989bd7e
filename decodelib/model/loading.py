"""From a name to a model that is ready to run."""

import os

import torch

from decodelib.advice import command
from decodelib.model import kernels
from decodelib.model.files import ModelError, model_folder
from decodelib.model.gpt2_tokenizer import END_OF_TEXT_ID, gpt2_tokenizer
from decodelib.model.language_model import LanguageModel
from decodelib.model.pins import COURSE_MODELS, SHORT_NAMES
from decodelib.model.precision import BYTES_PER_WEIGHT
from decodelib.model.weights import gpt2_config, load_gpt2, map_gpt2


def load(
    name: str | os.PathLike[str] = "gpt2", precision: str = "fp32", device: str = "cpu"
) -> LanguageModel:
    """Load "gpt2", "distilgpt2", "gpt2-medium", or any causal model by Hugging Face id or folder.

    The first call downloads the files. Later calls do not touch the network.
    """
    if precision not in BYTES_PER_WEIGHT:
        raise ValueError(
            f"precision must be one of {', '.join(BYTES_PER_WEIGHT)}, not {precision!r}."
        )
    name, place = os.fspath(name), checked_device(device)
    fast = place.type == "cpu" and kernels.available(precision)
    folder = model_folder(name)

    ours = None
    if config := gpt2_config(folder):
        # Only a pinned file is mapped. Any other may be saved over while the model is in use.
        pinned = COURSE_MODELS.get(SHORT_NAMES.get(name, name))
        if pinned and precision == "fp32" and place.type == "cpu":
            ours = map_gpt2(folder, config, pinned.files["model.safetensors"], fast)
        else:
            ours = load_gpt2(folder, config, precision, fast).to(place)
        if tokenizer := gpt2_tokenizer(folder, config.vocab_size):
            context = config.n_positions
            return LanguageModel(name, ours, tokenizer, context, END_OF_TEXT_ID, precision, place)

    try:
        from decodelib.model.adapter import load_network, with_tokenizer
    except ModuleNotFoundError as error:
        fix = command("pip", "install", "transformers")
        raise ModelError(
            f"{name} is not a plain GPT-2, so it needs {error.name}. Run: {fix}"
        ) from None
    net = ours or load_network(name, folder, precision, fast).to(place)
    return with_tokenizer(name, folder, net, precision, place)


def checked_device(device: str) -> torch.device:
    kind, _, number = str(device).partition(":")
    if kind not in ("cpu", "cuda", "mps") or not (number or "0").isdecimal():
        raise ValueError(f"device must be 'cpu', 'cuda' or 'mps', not {device!r}.")
    if int(number or 0) >= getattr(torch, kind).device_count():
        raise ValueError(f"PyTorch finds no {device!r} device on this machine. Use device='cpu'.")
    return torch.device(device)
