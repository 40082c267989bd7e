"""Linear layers that call PyTorch's quickest CPU kernels.

These operators are private and depend on the processor, so every use of them is in this file.
precision.py falls back on a plain nn.Linear wherever `available` says no.
"""

import os
import warnings

import torch
from torch import Tensor, nn

# MKL, the library behind baddbmm, has a quick path for a column in its 2024 release. Later ones
# lost it, and take a third longer over a column than over a row.
COLUMN_IS_QUICKER = "Math Kernel Library Version 2024" in torch.__config__.show()


def available(precision: str) -> bool:
    """Whether this machine has the kernel. DECODELIB_PLAIN_KERNELS=1 says no to all of them."""
    if os.environ.get("DECODELIB_PLAIN_KERNELS") == "1":
        return False
    cpu = torch.cpu.get_capabilities()
    onednn = bool(cpu.get("avx2")) and torch.backends.mkldnn.is_available()
    fbgemm = bool(cpu.get("avx2")) and torch.backends.quantized.engine in ("x86", "fbgemm")
    return {
        "fp32": onednn,
        "fp16": fbgemm and hasattr(torch.ops.quantized, "linear_dynamic_fp16"),
        "bf16": onednn and bool(cpu.get("avx512_bf16")),
        # Without VNNI, sums of 8-bit products overflow 16 bits on the way.
        "int8": fbgemm and bool(cpu.get("avx512_vnni")) and hasattr(torch, "quantize_per_channel"),
    }[precision]


def slice_count(length: int) -> int:
    """PyTorch's matrix-times-vector is slow on some CPUs, and its batch of them is not.

    So we cut the matrix into equal slices: at least two, and enough for every thread.
    """
    least = max(2, torch.get_num_threads())
    return next((n for n in range(least, least + 64) if length % n == 0), 1)


class Fp32Linear(nn.Module):
    """The same weights and the same sums as nn.Linear, read from memory by every core."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight, self.bias = weight, bias
        self.parts = slice_count(len(weight))
        self.slices = weight.view(self.parts, -1, weight.shape[1])  # (parts, out / parts, in)
        offsets = torch.zeros(len(weight)) if bias is None else bias
        self.offsets = offsets.view(self.parts, -1, 1)

    def forward(self, x: Tensor) -> Tensor:
        rows, multiply = x.numel() // x.shape[-1], torch.ops.mkldnn._linear_pointwise
        if 12 <= rows <= 48:
            # The kernel rearranges its second matrix on every call. Here that had better be x.
            y = multiply(self.weight, x.reshape(rows, -1), None, "none", [], "")  # (out, rows)
            return (y + self.offsets.view(-1, 1)).T.contiguous().view(*x.shape[:-1], -1)
        if rows > 1:
            return multiply(x, self.weight, self.bias, "none", [], "")
        row = x.view(1, 1, -1).expand(self.parts, -1, -1)  # (parts, 1, in)
        if COLUMN_IS_QUICKER:
            y = torch.baddbmm(self.offsets, self.slices, row.mT)  # (parts, out / parts, 1)
        else:
            y = torch.baddbmm(self.offsets.mT, row, self.slices.mT)  # (parts, 1, out / parts)
        return y.view(*x.shape[:-1], -1)


class CheckpointLinear(nn.Module):
    """fp32 weights as they lie in a mapped checkpoint: transposed, or at an odd address.

    Fp32Linear would take several times as long over them.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight, self.bias = weight, bias
        self.parts = slice_count(weight.shape[1])

    def forward(self, x: Tensor) -> Tensor:
        if x.numel() > x.shape[-1] or self.weight.is_contiguous():
            return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "")
        slices = self.weight.T.view(self.parts, -1, len(self.weight))  # (parts, in / parts, out)
        y = torch.bmm(x.view(self.parts, 1, -1), slices).sum(dim=0)  # (1, out)
        return (y if self.bias is None else y + self.bias).view(*x.shape[:-1], -1)


def is_tidy(weight: Tensor) -> bool:
    return weight.is_contiguous() and weight.data_ptr() % weight.element_size() == 0


class Fp16Linear(nn.Module):
    """Weights stored in 16 bits, and widened to fp32 inside the kernel."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.packed = torch.ops.quantized.linear_prepack_fp16(weight, bias)
        self.multiply = torch.ops.quantized.linear_dynamic_fp16.op

    def forward(self, x: Tensor) -> Tensor:
        return self.multiply(x, self.packed)


class Bf16Linear(nn.Module):
    """Weights, inputs and outputs in bfloat16. Everything between the layers stays fp32."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(weight.bfloat16(), None)
        self.bias = None if bias is None else bias.bfloat16()

    def forward(self, x: Tensor) -> Tensor:
        y = torch.ops.mkldnn._linear_pointwise(x.bfloat16(), self.packed, self.bias, "none", [], "")
        return y.float()


def int8_steps(weight: Tensor) -> Tensor:
    """What one int8 step is worth in each row, if the largest weight is 127. (out, in) -> (out,)"""
    return weight.abs().amax(dim=1).clamp(min=1e-12) / 127


class Int8Linear(nn.Module):
    """Weights in 8 bits with a scale per output; inputs rounded to 8 bits on each call."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        zeros = torch.zeros(len(weight), dtype=torch.long)
        with warnings.catch_warnings(action="ignore"):  # deprecated, yet the kernel needs it
            rounded = torch.quantize_per_channel(weight, int8_steps(weight), zeros, 0, torch.qint8)
        self.offsets = torch.zeros(len(weight)) if bias is None else bias.detach()
        self.packed = torch.ops.quantized.linear_prepack(rounded, self.offsets)
        self.multiply = torch.ops.quantized.linear_dynamic.op

    def forward(self, x: Tensor) -> Tensor:
        if x.numel() == x.shape[-1]:
            return self.multiply(x, self.packed)
        # The kernel picks one scale for all of x. Bring the rows to one size first, or a single
        # large row (GPT-2's first position is one) rounds all the others to nothing.
        size = x.abs().amax(dim=-1, keepdim=True).clamp(min=1e-12)  # (..., 1)
        y = self.multiply(x / size, self.packed)
        return y.sub_(self.offsets).mul_(size).add_(self.offsets)


LAYERS = {"fp32": Fp32Linear, "fp16": Fp16Linear, "bf16": Bf16Linear, "int8": Int8Linear}
