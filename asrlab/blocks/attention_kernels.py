"""Flash attention in Triton, with any window, relative positions and weak-attention suppression.

Under suppression, a first pass over a row's keys finds its threshold from three running sums, and
the scores below that cut are then hidden. Scores are in bits, for `exp2`.

Queries, keys and values are [B, N, HEADS, SIZE]. A program owns OWN rows of one head, and takes the
other side STEP rows at a time. `i` and `j` index queries and keys, one down a tile and the other across.
"""

import triton
import triton.language as tl

_kernel = triton.jit(do_not_specialize=["queries", "keys"], do_not_specialize_on_alignment=["Norm", "Mean"])
BITS = tl.constexpr(1.4426950408889634)  # in a nat


@triton.jit
def _place(
    rows: tl.tensor, count: int, HEADS: tl.constexpr, SIZE: tl.constexpr, WIDE: tl.constexpr
) -> tl.tuple:
    """The offsets [rows, WIDE] of these rows of this program's head, and which of them exist."""
    utterance, head, columns = (
        tl.program_id(0) // HEADS,
        tl.program_id(0) % HEADS,
        tl.arange(0, WIDE)[None, :],
    )
    offsets = ((utterance.to(tl.int64) * count + rows[:, None]) * HEADS + head) * SIZE + columns
    return offsets, (rows[:, None] < count) & (columns < SIZE)


@triton.jit
def _by_query(i: tl.tensor, queries: int) -> tl.tensor:
    return tl.program_id(0).to(tl.int64) * queries + i


@triton.jit
def _by_distance(i: tl.tensor, j: tl.tensor, queries: int, keys: int) -> tl.tensor:
    return _by_query(i, queries) * (queries + keys) + queries - 1 - i + j


@triton.jit
def _scores(
    a: tl.tensor, b: tl.tensor, i: tl.tensor, j: tl.tensor, Bias: tl.tensor, Real: tl.tensor,
    First: tl.tensor, Last: tl.tensor, Until: tl.tensor, queries: int, keys: int, scale: float,
    HEADS: tl.constexpr, PRECISION: tl.constexpr,
) -> tl.tuple:  # fmt: skip
    """A tile of scores, and which of them the window shows."""
    first, last = tl.load(First + i, i < queries, 0), tl.load(Last + i, i < queries, -1)
    real = tl.load(Real + tl.program_id(0) // HEADS * keys + j, j < keys, 0)
    seen = (j >= first) & (j <= last) & (i <= tl.where(real, tl.load(Until + j, j < keys, -1), -1))
    scores = tl.dot(a, tl.trans(b), input_precision=PRECISION) * scale
    if Bias is not None:
        scores += BITS * tl.load(Bias + _by_distance(i, j, queries, keys), (i < queries) & (j < keys), 0).to(
            tl.float32
        )
    return scores, seen


@_kernel
def forward(
    Q: tl.tensor, K: tl.tensor, V: tl.tensor, Bias: tl.tensor, Real: tl.tensor,
    First: tl.tensor, Last: tl.tensor, Until: tl.tensor, Cut: tl.tensor, Norm: tl.tensor, Mean: tl.tensor,
    Out: tl.tensor, gamma: float, queries: int, keys: int, scale: float,
    HEADS: tl.constexpr, SIZE: tl.constexpr, WIDE: tl.constexpr, OWN: tl.constexpr, STEP: tl.constexpr,
    PRECISION: tl.constexpr, SUPPRESS: tl.constexpr,
) -> None:  # fmt: skip
    corner = tl.program_id(1) * OWN
    i = corner + tl.arange(0, OWN)
    here, mine = _place(i, queries, HEADS, SIZE, WIDE)
    q = tl.load(Q + here, mine, 0.0)
    start, stop = tl.load(First + corner), tl.load(Last + tl.minimum(corner + OWN, queries) - 1) + 1
    top = tl.full([OWN], -1e30, tl.float32)

    if SUPPRESS:
        total, squares = tl.zeros([OWN], tl.float32), tl.zeros([OWN], tl.float32)
        count = tl.zeros([OWN], tl.float32)
        for column in range(start, stop, STEP):
            j = column + tl.arange(0, STEP)
            there, inside = _place(j, keys, HEADS, SIZE, WIDE)
            scores, seen = _scores(
                q, tl.load(K + there, inside, 0.0), i[:, None], j[None, :], Bias, Real, First, Last, Until,
                queries, keys, scale, HEADS, PRECISION,
            )  # fmt: skip
            scores = tl.where(seen, scores, -float("inf"))
            higher = tl.maximum(top, tl.max(scores, 1))
            shrink, p = tl.exp2(top - higher), tl.exp2(scores - higher[:, None])
            total, squares = total * shrink + tl.sum(p, 1), squares * shrink * shrink + tl.sum(p * p, 1)
            top, count = higher, count + tl.sum(seen.to(tl.float32), 1)
        # The threshold in units of the row's largest weight, which always stays.
        mean = total / tl.maximum(count, 1.0)
        deviation = tl.sqrt(tl.maximum(squares - total * mean, 0.0) / tl.maximum(count - 1, 1.0))
        cut = top + tl.log2(tl.minimum(tl.maximum(mean - gamma * deviation, 1e-37), 0.9999))
        tl.store(Cut + _by_query(i, queries), cut, i < queries)

    total, out = tl.zeros([OWN], tl.float32), tl.zeros([OWN, WIDE], tl.float32)
    for column in range(start, stop, STEP):
        j = column + tl.arange(0, STEP)
        there, inside = _place(j, keys, HEADS, SIZE, WIDE)
        scores, seen = _scores(
            q, tl.load(K + there, inside, 0.0), i[:, None], j[None, :], Bias, Real, First, Last, Until,
            queries, keys, scale, HEADS, PRECISION,
        )  # fmt: skip
        if SUPPRESS:
            seen &= scores >= cut[:, None]
        else:  # the largest score is not known yet, so the sums shrink as it rises
            higher = tl.maximum(top, tl.max(tl.where(seen, scores, -float("inf")), 1))
            shrink = tl.exp2(top - higher)
            top, total, out = higher, total * shrink, out * shrink[:, None]
        p = tl.where(seen, tl.exp2(scores - top[:, None]), 0.0)
        total += tl.sum(p, 1)
        out = tl.dot(p.to(q.dtype), tl.load(V + there, inside, 0.0), out, input_precision=PRECISION)

    total = tl.maximum(total, 1e-30)
    tl.store(Out + here, out / total[:, None], mine)
    tl.store(Norm + _by_query(i, queries), top + tl.log2(total), i < queries)


@triton.jit
def _weights(
    scores: tl.tensor, seen: tl.tensor, i: tl.tensor, Cut: tl.tensor, Norm: tl.tensor, queries: int,
    SUPPRESS: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    if SUPPRESS:
        seen &= scores >= tl.load(Cut + _by_query(i, queries), i < queries, 0.0)
    return tl.where(seen, tl.exp2(scores - tl.load(Norm + _by_query(i, queries), i < queries, 0.0)), 0.0)


@_kernel
def query_gradient(
    Q: tl.tensor, K: tl.tensor, V: tl.tensor, Bias: tl.tensor, Real: tl.tensor,
    First: tl.tensor, Last: tl.tensor, Until: tl.tensor, Cut: tl.tensor, Norm: tl.tensor, Mean: tl.tensor,
    Grad: tl.tensor, Out: tl.tensor, DQ: tl.tensor, DBias: tl.tensor, queries: int, keys: int, scale: float,
    HEADS: tl.constexpr, SIZE: tl.constexpr, WIDE: tl.constexpr, OWN: tl.constexpr, STEP: tl.constexpr,
    PRECISION: tl.constexpr, SUPPRESS: tl.constexpr,
) -> None:  # fmt: skip
    """Also leaves each row's weighted mean of the gradient at its weights, for `key_gradient`."""
    corner = tl.program_id(1) * OWN
    rows = corner + tl.arange(0, OWN)
    here, mine = _place(rows, queries, HEADS, SIZE, WIDE)
    q, grad = tl.load(Q + here, mine, 0.0), tl.load(Grad + here, mine, 0.0)
    mean = tl.sum(grad.to(tl.float32) * tl.load(Out + here, mine, 0.0).to(tl.float32), 1)
    tl.store(Mean + _by_query(rows, queries), mean, rows < queries)
    start, stop = tl.load(First + corner), tl.load(Last + tl.minimum(corner + OWN, queries) - 1) + 1
    dq = tl.zeros([OWN, WIDE], tl.float32)
    for column in range(start, stop, STEP):
        columns = column + tl.arange(0, STEP)
        there, inside = _place(columns, keys, HEADS, SIZE, WIDE)
        k, v = tl.load(K + there, inside, 0.0), tl.load(V + there, inside, 0.0)
        i, j = rows[:, None], columns[None, :]
        scores, seen = _scores(
            q, k, i, j, Bias, Real, First, Last, Until, queries, keys, scale, HEADS, PRECISION
        )
        p = _weights(scores, seen, i, Cut, Norm, queries, SUPPRESS)
        slopes = (p * (tl.dot(grad, tl.trans(v), input_precision=PRECISION) - mean[:, None])).to(q.dtype)
        dq = tl.dot(slopes, k, dq, input_precision=PRECISION)
        if Bias is not None:
            tl.store(DBias + _by_distance(i, j, queries, keys), slopes, (i < queries) & (j < keys))
    tl.store(DQ + here, dq * (scale / BITS), mine)


@_kernel
def key_gradient(
    Q: tl.tensor, K: tl.tensor, V: tl.tensor, Bias: tl.tensor, Real: tl.tensor,
    First: tl.tensor, Last: tl.tensor, Until: tl.tensor, Cut: tl.tensor, Norm: tl.tensor, Mean: tl.tensor,
    Grad: tl.tensor, SeenFrom: tl.tensor, SeenBefore: tl.tensor, DK: tl.tensor, DV: tl.tensor,
    queries: int, keys: int, scale: float,
    HEADS: tl.constexpr, SIZE: tl.constexpr, WIDE: tl.constexpr, OWN: tl.constexpr, STEP: tl.constexpr,
    PRECISION: tl.constexpr, SUPPRESS: tl.constexpr,
) -> None:  # fmt: skip
    """Its tiles are transposed, with a row for each key."""
    corner = tl.program_id(1) * OWN
    columns = corner + tl.arange(0, OWN)
    here, mine = _place(columns, keys, HEADS, SIZE, WIDE)
    k, v = tl.load(K + here, mine, 0.0), tl.load(V + here, mine, 0.0)
    start, stop = tl.load(SeenFrom + corner), tl.load(SeenBefore + tl.minimum(corner + OWN, keys) - 1)
    dk, dv = tl.zeros([OWN, WIDE], tl.float32), tl.zeros([OWN, WIDE], tl.float32)
    for row in range(start, stop, STEP):
        rows = row + tl.arange(0, STEP)
        there, inside = _place(rows, queries, HEADS, SIZE, WIDE)
        q, grad = tl.load(Q + there, inside, 0.0), tl.load(Grad + there, inside, 0.0)
        i, j = rows[None, :], columns[:, None]
        scores, seen = _scores(
            k, q, i, j, Bias, Real, First, Last, Until, queries, keys, scale, HEADS, PRECISION
        )
        p = _weights(scores, seen, i, Cut, Norm, queries, SUPPRESS)
        mean = tl.load(Mean + _by_query(i, queries), i < queries, 0.0)
        slopes = p * (tl.dot(v, tl.trans(grad), input_precision=PRECISION) - mean)
        dv = tl.dot(p.to(q.dtype), grad, dv, input_precision=PRECISION)
        dk = tl.dot(slopes.to(q.dtype), q, dk, input_precision=PRECISION)
    tl.store(DK + here, dk * (scale / BITS), mine)
    tl.store(DV + here, dv, mine)
