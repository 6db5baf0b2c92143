op: sample
doc: |
  Draws a token from each row of `logits`, and returns it with its log-probability under the
  unfiltered logits. Each parameter is a scalar or has one value a row.

  The logits are taken as float32 and divided by `temperature`; `top_k` keeps the best; of their
  total, `top_p` keeps the best up to and including the one that reaches that share; and `min_p`
  keeps those at least that likely relative to the best. The result is exact for any nucleus size.
  Ties rank by index, and logits of +inf share all the probability. A row with a NaN, or with
  nothing but -inf, gives -1 and NaN.

  With one seed a row, a row draws the same alone or in any batch. Under a scalar seed, rows draw
  independently. A captured CUDA graph replays its seed, so give it `offset` as a tensor to advance.
dtypes:
  T: [floats]
  P: [float32, float64]
  K: [indices]
  S: [indices]
inputs:
  logits: {dtype: T, doc: "[batch, vocabulary]."}
  temperature: {dtype: P, or_scalar: true, default: 1.0, keyword_only: true, doc: 0 takes the best token.}
  top_k: {dtype: K, or_scalar: true, default: 0, keyword_only: true, doc: 0 keeps every token.}
  top_p: {dtype: P, or_scalar: true, default: 1.0, keyword_only: true}
  min_p: {dtype: P, or_scalar: true, default: 0.0, keyword_only: true}
  seed:
    dtype: S
    or_scalar: true
    optional: true
    keyword_only: true
    doc: None takes a fresh one, from the sequence that `oploom.seed` fixes.
  offset:
    dtype: S
    or_scalar: true
    default: 0
    keyword_only: true
    doc: Which of the seed's independent draws to make, such as the step of decoding.
requires:
  - logits.ndim == 2
  - temperature.ndim == 0 or temperature.shape == [logits.shape[0]]
  - top_k.ndim == 0 or top_k.shape == [logits.shape[0]]
  - top_p.ndim == 0 or top_p.shape == [logits.shape[0]]
  - min_p.ndim == 0 or min_p.shape == [logits.shape[0]]
  - seed is None or seed.ndim == 0 or seed.shape == [logits.shape[0]]
  - offset.ndim == 0 or offset.shape == [logits.shape[0]]
outputs:
  ids: {dtype: int64, shape: "[logits.shape[0]]"}
  logprobs: {dtype: float32, shape: ids.shape}
kernel:
  backends: [reference, cpu, cuda]
  dispatch: {P: none, K: none, S: none}
  scratch: >-
    On the CPU, just over a float32 row a thread and what `top_k` needs for it. On a GPU, 12 bytes for
    every 128 logits.
grad:
  logits: None
  temperature: None
  top_p: None
  min_p: None
examples:
  - call: {logits: [[0, 9, 9, 0], [0, 0, 0, 0]], top_p: 0.25, seed: 7}
    gives: {ids: [1, 0], logprobs: [-0.693271, -1.386294]}
  - call: {logits: [[1, 2], [2, 2], [1, 2], [1, 2]], temperature: [0, 0, 9, 9], top_k: [0, 0, 1, 0], min_p: [0, 0, 0, 1], seed: 1}
    gives: {ids: [1, 0, 1, 1], logprobs: [-0.313262, -0.693147, -0.313262, -0.313262]}
  - call: {logits: [[1, .nan], [-.inf, -.inf], [-.inf, -9], [9, .inf]], seed: 2}
    gives: {ids: [-1, -1, 1, 1], logprobs: [.nan, .nan, 0, 0]}
  - call: {logits: [[5, .inf, .inf]], top_p: 0, seed: 3}
    gives: {ids: [1], logprobs: [-0.693147]}
  - call: {logits: [[1, 2]], temperature: -1, seed: 0}
    raises: ValueError
  - call: {logits: [[1, 2], [1, 2]], top_p: [1, .nan], seed: 0}
    raises: ValueError
  - call: {logits: [[1, 2]], top_k: -1, seed: 0}
    raises: ValueError
  - call: {logits: [[1, 2]], min_p: 1.5, seed: 0}
    raises: ValueError
tests:
  sizes: [16, 64, 1024, 4096]
  tolerance: 16
  draw:
    rows: pick(between(0, 3), 9)
    logits: pick(values([rows, size]), normal([rows, size]), uniform([rows, size], -30, 30))
    temperature: pick(1.0, 0.0, real(0.1, 2), uniform([rows], 0.01, 3))
    top_k: pick(0, 0, between(1, 8), between(0, size + 1), ids([rows], 0, size + 2))
    top_p: pick(1.0, real(0, 1), uniform([rows], 0, 1))
    min_p: pick(0.0, 0.0, real(0, 1), uniform([rows], 0, 0.2))
    seed: pick(between(-1000, 1000), ids([rows], 0, 1000))
    offset: pick(0, between(0, 1000), ids([rows], 0, 1000))
benchmarks:
  1 x 128256, top-k 50, top-p: {logits: "normal([1, 128256])", top_k: 50, top_p: 0.9, seed: 1}
  64 x 128256, top-k 50, top-p: {logits: "normal([64, 128256])", top_k: 50, top_p: 0.9, seed: 1}
  64 x 128256, top-p: {logits: "normal([64, 128256])", top_p: 0.9, seed: 1}
