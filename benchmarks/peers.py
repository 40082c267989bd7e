"""transformers and llama.cpp, set up to do the same work as decodelib."""

import json
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import torch
import transformers

import decodelib as dl
from decodelib.model.files import model_folder

GGUF_NAMES = {
    "wte": "token_embd",
    "wpe": "position_embd",
    "ln_f": "output_norm",
    "lm_head": "output",
    "h.": "blk.",
    "ln_1": "attn_norm",
    "attn.c_attn": "attn_qkv",
    "attn.c_proj": "attn_output",
    "ln_2": "ffn_norm",
    "mlp.c_fc": "ffn_up",
    "mlp.c_proj": "ffn_down",
}


def hf_model(name: str) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers.AutoModelForCausalLM.from_pretrained(
        model_folder(name), dtype=torch.float32
    )


def hf_job(model: Any, ids: list[int], tokens: int, **settings: Any) -> Callable[[], Any]:
    batch = torch.tensor([ids])
    mask = torch.ones_like(batch)
    return lambda: model.generate(batch, attention_mask=mask, max_new_tokens=tokens, **settings)


def write_gguf(lm: dl.LanguageModel, file: Path, matrices: str) -> None:
    """A GPT-2 in llama.cpp's format, with its matrices in the named type."""
    config, writer = lm.net.config, gguf.GGUFWriter(file, "gpt2")
    writer.add_block_count(config.n_layer)
    writer.add_context_length(config.n_positions)
    writer.add_embedding_length(config.n_embd)
    writer.add_feed_forward_length(4 * config.n_embd)
    writer.add_head_count(config.n_head)
    writer.add_layer_norm_eps(config.layer_norm_epsilon)
    folder = model_folder(lm.name)
    ids = json.loads((folder / "vocab.json").read_bytes())
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(sorted(ids, key=ids.get))
    writer.add_token_merges((folder / "merges.txt").read_text("utf-8").splitlines()[1:])
    writer.add_eos_token_id(lm.tokenizer.eos_ids[0])
    for name, weight in lm.net.state_dict().items():
        for ours, theirs in GGUF_NAMES.items():
            name = name.replace(ours, theirs)
        is_matrix = weight.dim() == 2 and "position" not in name
        kind = gguf.GGMLQuantizationType[matrices if is_matrix else "F32"]
        writer.add_tensor(name, gguf.quantize(weight.numpy(), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class LlamaBench:
    """A job that runs llama-bench on GPT-2 in Q8_0, and keeps the times that it reports."""

    program = shutil.which("llama-bench")

    def __init__(self, lm: dl.LanguageModel, folder: Path, tokens: int) -> None:
        self.file, self.tokens = folder / "gpt2-q8_0.gguf", tokens
        self.seconds: list[float] = []
        write_gguf(lm, self.file, "Q8_0")

    def __call__(self) -> None:
        options = ["-p", 0, "-n", self.tokens, "-r", 1, "-t", torch.get_num_threads(), "-o", "json"]
        command = map(str, [self.program, "-m", self.file, *options])
        report = subprocess.run(list(command), capture_output=True, check=True).stdout
        self.seconds.append(json.loads(report)[0]["avg_ns"] / 1e9)
