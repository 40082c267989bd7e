import heapq
from pydoc_data.topics import topics

import pytest
import torch

import decodelib as dl
from decodelib.measure.distributions import kl_divergence
from decodelib.model import kernels
from decodelib.model.reader import Reader

# The largest mean KL from fp32, and the least agreement on the top token.
BOUNDS = {"fp32": (1e-7, 0.999), "fp16": (1e-4, 0.995), "bf16": (2e-3, 0.0), "int8": (1e-2, 0.94)}


@pytest.fixture(scope="module")
def prose(lm):
    """Texts that played no part in choosing how to quantise, with their fp32 logits."""
    sources = [
        heapq.__about__,
        heapq.__about__[2000:],
        topics["types"],
        topics["comparisons"],
        topics["import"],
    ]
    texts = [lm.tokenizer.encode(" ".join(source[:4000].split()))[:250] for source in sources]
    return texts, torch.cat([lm.logits(ids) for ids in texts])


@pytest.mark.parametrize("plain", ["0", "1"], ids=["fast", "plain"])
@pytest.mark.parametrize("precision", BOUNDS)
def test_accuracy_against_fp32(prose, precision, plain, monkeypatch):
    monkeypatch.setenv("DECODELIB_PLAIN_KERNELS", plain)
    model = dl.load("gpt2", precision)
    is_fast = any(isinstance(layer, kernels.LAYERS[precision]) for layer in model.net.modules())
    assert is_fast == (plain == "0" and kernels.available(precision))

    (texts, exact), (most_kl, least_same) = prose, BOUNDS[precision]
    logits = torch.cat([model.logits(ids) for ids in texts])
    assert kl_divergence(exact, logits).mean() <= most_kl
    assert (exact.argmax(-1) == logits.argmax(-1)).float().mean() >= least_same
    assert precision == "fp32" or not torch.allclose(exact, logits, atol=1e-3, rtol=0)

    # A decode step has one row, which takes another path through the kernels.
    reader = Reader(model, 60)
    stepwise = torch.stack([reader.logits([texts[0][: n + 1]])[0, -1] for n in range(60)])
    assert kl_divergence(exact[:60], stepwise).mean() <= most_kl


@pytest.mark.parametrize("threads", [1, 2, 3, 8, 100])
@pytest.mark.parametrize("outputs", [96, 67])
@pytest.mark.parametrize("rows", [1, 5, 16, 60])
@pytest.mark.parametrize("as_column", [False, True])
def test_the_fp32_kernel_is_right_at_any_size(threads, outputs, rows, as_column, monkeypatch):
    monkeypatch.setattr(kernels, "COLUMN_IS_QUICKER", as_column)
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    generator = torch.Generator().manual_seed(0)
    weight, bias, x = (
        torch.randn(s, generator=generator) for s in [(outputs, 8), (outputs,), (rows, 1, 8)]
    )
    torch.testing.assert_close(kernels.Fp32Linear(weight, bias)(x), x @ weight.T + bias)
