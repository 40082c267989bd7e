# %% [markdown]
# # 01 · The causal mask
#
# **GPT-2 is trained to guess the next token of a text that it is given whole. What stops it from looking?**
#
# After this lesson you can work out attention by hand, say exactly which entries the mask blocks, and show on the real model that a token has no effect on the ones before it.
#
# *About 25 minutes. Uses GPT-2; nothing new to download.*

# %%
import torch

import decodelib as dl
from decodelib.model.gpt2 import Block, attention_weights
from decodelib.show.diagrams import block_diagram
from decodelib.show.explorers.attention import attention_explorer, edit_explorer
from decodelib.show.figures import heatmaps
from decodelib.teach.checking import check
from decodelib.teach.listing import source

lm = dl.load("gpt2")
torch.set_printoptions(precision=3, sci_mode=False)

# %% [markdown]
# ## Scores, minus infinity, softmax
#
# Inside the model each token is a vector of numbers. *Attention* lets one position take a weighted average of information from other positions. It gives each of them a score $s_i$, and *softmax* turns the scores into *attention weights* (not the model's learned weights) that are positive and add up to 1:
#
# $$w_i = \frac{e^{s_i}}{\sum_j e^{s_j}}$$
#
# Say the second of three tokens scores them 2, 5 and 7. The third lies in its future, so we replace that score by $-\infty$. (A *tensor* is PyTorch's array of numbers.)

# %%
print(torch.tensor([2.0, 5.0, 7.0]).softmax(dim=-1))
print(torch.tensor([2.0, 5.0, -torch.inf]).softmax(dim=-1))

# %% [markdown]
# Check it: $e^2 = 7.4$, $e^5 = 148.4$ and $e^{-\infty} = 0$, so the weights are 7.4/155.8, 148.4/155.8 and exactly 0. The future's share has gone to the others, and they still add up to 1.
#
# **Predict:** a lot of code writes `-1e9` in place of $-\infty$. When does that go wrong?

# %%
scores = torch.tensor([-2e9, -1e9])  # an allowed score, then a "blocked" one
print("scores: ", scores.tolist())
print("weights:", scores.softmax(dim=-1).tolist())
print("the lowest number in fp16:", torch.finfo(torch.float16).min)

# %% [markdown] tags=["reveal"]
# It is only a large number. An allowed score that is lower still hands *all* the weight to the blocked position. That is rare; the everyday trouble is that fp16, a 16-bit format that many models use, ends at −65,504, so −1e9 overflows. $-\infty$ exists in all the usual 16- and 32-bit formats, and means what it says.

# %% [markdown]
# ## The whole table
#
# Every position does this at once, so the scores form a square table. Each position makes three vectors from its own: a *query* (what am I looking for?), a *key* (what do I have?) and a *value* (what I hand over). A score is the *dot product* of a query with a key: multiply matching entries, and add. It is divided by $\sqrt{D}$, where $D$ is how many numbers each vector holds, to keep it from growing with $D$. A position's result is then the average of the values under its row of weights, `weights @ v`. This is the library's code:

# %%
source(attention_weights)

# %% [markdown]
# `@` multiplies matrices, and the comments give shapes: $T$ queries by $S$ keys, which here are the same tokens. `mask` is `True` where looking is allowed. With all queries and keys at zero every score is equal, so we see the mask alone:

# %%
q = k = torch.zeros(4, 8)  # 4 tokens, D = 8
mask = torch.ones(4, 4, dtype=torch.bool).tril()  # the lower triangle, diagonal included
heatmaps(
    ["The", "cat", "sat", "down"],
    {
        "Encoder: no mask": attention_weights(q, k, None),
        "Decoder: causal mask": attention_weights(q, k, mask),
    },
)

# %% [markdown]
# Read along a row. On the left, every token draws on all four. That suits an *encoder* such as BERT, whose job is to represent a finished text. On the right is a *decoder* such as GPT-2: a token draws on **itself and the past**. The blocked region lies strictly above the diagonal. A position may see its own token, since what it must guess is the one after.

# %% [markdown]
# ## Explore: GPT-2's real attention
#
# GPT-2 has 12 *layers*, one after another, and each has 12 *heads*: separate attentions with their own queries, keys and values. Both are numbered from 0. The grid on the left has all 144 heads in small: click one to open it. A long prompt gets a picture in place of the table, and the **Token** slider reads out any row.
#
# **Predict:** what must the first row look like, in all 144 heads?

# %%
attention_explorer(lm)

# %% [markdown] tags=["reveal"]
# 100% on itself. The first token has no past, and softmax of a single score is 1. Turn the mask off and weight appears above the diagonal.

# %% [markdown]
# The head that the explorer opens on, layer 4 head 11, has learned one job: look at the previous token. Try these:
#
# - **Layer 0, head 1** looks at the token itself, and at earlier copies of it.
# - **Layer 5, head 5**, on the second "cat", looks at what followed the first one. Heads like it let the model copy, which matters in lesson 05.
# - Most heads in the later layers put most of their weight on the first token. The weights must add up to 1, and that is where they rest when there is nothing to fetch.

# %% tags=["claims"]
ids = lm.tokenizer.encode("The cat sat on the mat because the cat was tired")
maps = lm.net.attention_maps(torch.tensor([ids]))[:, 0]
assert (maps[:, :, 0, 0] == 1).all() and (maps.triu(1) == 0).all()
assert maps[4, 11].diagonal(-1).min() > 0.9
assert maps[0, 1].diagonal().mean() > 0.8 and maps[0, 1, 8, 1] > 0.1
assert maps[5, 5, 8, 1:].argmax() + 1 == 2 and maps[5, 5, 8, 2] > 0.1
assert (maps[6:, :, 1:, 0].mean(dim=-1) > 0.5).float().mean() > 0.5

# %% [markdown]
# ## The rest of a layer
#
# To begin with, a position's vector is the sum of two learned rows of 768 numbers: one for its token (the token's *embedding*) and one for its place in the text. A dot product knows nothing of order, so the second row tells "dog bites man" from "man bites dog". Then the vector passes through twelve *blocks*, one for each layer:

# %%
block_diagram()

# %% [markdown]
# Neither part replaces the vector; each *adds* to it, which is called a *residual* connection. *LayerNorm* shifts and scales one position's 768 numbers to mean 0 and spread 1, then applies a learned gain and offset. The *MLP* is a small two-layer network that also works on one position at a time. In code:

# %%
source(Block.forward)

# %% [markdown]
# The two lines with `x +` are the diagram; `cache`, `last` and `dropout` belong to later lessons. Only `attn` is given the mask, because **attention is the only place where positions meet**. Mask it in every block, and nothing can travel backwards.

# %% [markdown]
# ## Explore: can the future leak?
#
# We run two texts that differ in one token, and compare the model's output, the logits, at every position.
#
# **Predict:** which rows change? And which once you turn the mask off?

# %%
edit_explorer(lm)

# %% [markdown] tags=["reveal"]
# With the mask on, the rows before the edit change by exactly 0: not a little, but not at all. The edited row and all after it move. With the mask off, every row moves, the first included. Put your own edit at the start or the end, and check.

# %% tags=["claims"]
changes = edit_explorer(lm).data.changes
assert changes[True][:5] == [0] * 5 and min(changes[True][5:]) > 0 and min(changes[False]) > 0
for edited, unmoved in (("A cat sat", 0), ("The cat slept", 2), ("The cat sat down", 3)):
    changes = edit_explorer(lm, "The cat sat", edited).data.changes
    assert changes[True].count(0) == unmoved and min(changes[False]) > 0

# %% [markdown]
# ## Why it is built this way
#
# If no position sees what follows it, then one pass over a text gives every position the output that it would have had if the text had ended there.

# %%
ids = lm.tokenizer.encode("The cat sat on the mat")
one_pass = lm.logits(ids)
six_passes = torch.stack([lm.logits(ids[: n + 1])[-1] for n in range(len(ids))])
torch.allclose(one_pass, six_passes, atol=1e-3)

# %% [markdown]
# Equal, up to rounding. So in training, a text of 1,024 tokens yields a guess to be marked at every position, all computed side by side. A *recurrent* network (RNN), the design that came before, also never sees the future, but it must finish each position before it starts the next. Removing that wait was the aim of the *transformer*, the design that GPT-2 follows.
#
# Writing gets no such gain: token 7 cannot be read until it has been chosen. That is why generation is a loop.

# %% [markdown]
# ## Exercises

# %% [markdown]
# ### A sliding window
#
# Some models let a position see only the most recent tokens. Write `window_mask(length, window)`, which returns a `(length, length)` boolean tensor that is `True` where the row's position may look: at itself and the `window - 1` positions before it.


# %% tags=["exercise"]
def window_mask(length, window):
    ### BEGIN SOLUTION
    positions = torch.arange(length)
    distance = positions[:, None] - positions[None, :]  # query minus key
    return (distance >= 0) & (distance < window)
    ### END SOLUTION


# %% tags=["check"]
check(window_mask)

# %% [markdown] tags=["hint"]
# With `p = torch.arange(length)`, the table `p[:, None] - p[None, :]` says how far back each key lies from each query. Two comparisons joined by `&` finish it.

# %% [markdown]
# ### Masking too late
#
# Someone ran softmax with no mask, and kept only the square table of weights. Write `mask_afterwards(weights)`, which returns the weights that the causal mask would have given. You do not have the scores, and you do not need them.


# %% tags=["exercise"]
def mask_afterwards(weights):
    ### BEGIN SOLUTION
    past = weights.tril()
    return past / past.sum(dim=-1, keepdim=True)
    ### END SOLUTION


# %% tags=["check"]
check(mask_afterwards)

# %% [markdown] tags=["hint"]
# In the softmax formula, masking removes terms from the sum underneath. The ratios between the weights that remain do not change.

# %% [markdown]
# ## Recap
#
# - Attention is scores, then $-\infty$ strictly above the diagonal, then softmax.
# - It is the only step that mixes positions, so a token cannot affect anything before it.
# - One pass therefore predicts the next token at every position. [Lesson 02](02_logit_slicing.ipynb) looks at those predictions.
#
# **Sources.** Vaswani et al. (2017), *Attention Is All You Need*. Devlin et al. (2019), *BERT*. On heads that copy: Olsson et al. (2022), *In-context Learning and Induction Heads*. On the first token: Xiao et al. (2024), *Efficient Streaming Language Models with Attention Sinks*.
