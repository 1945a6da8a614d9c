import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from adaline.linear.statistics import products, strips
from adaline.linear.statistics.rows import Block

LAYOUTS = [
    np.asarray,
    np.asfortranarray,
    lambda x: x.astype(np.float32),
    lambda x: np.asfortranarray(x, np.float32),
    lambda x: np.repeat(x, 2, axis=1)[::-1, ::2],
    lambda x: np.hstack([x, x])[:, : x.shape[1]],
    lambda x: np.asfortranarray(np.vstack([x, x]))[: len(x)],
    lambda x: np.broadcast_to(x[0], x.shape),
]


@example(rows=1700, features=22, targets=1, layout=np.asarray, switches=(0, 0, 0, 1, 0, 0))  # padded
@example(rows=1700, features=22, targets=1, layout=np.asarray, switches=(1, 1, 0, 1, 0, 0))  # padded and shifted
@example(rows=513, features=22, targets=2, layout=np.asarray, switches=(1, 1, 0, 1, 1, 0))  # with a spare column
@example(rows=1700, features=64, targets=1, layout=np.asarray, switches=(0, 0, 0, 1, 0, 0))  # aligned
@example(rows=1700, features=321, targets=2, layout=np.asarray, switches=(1, 1, 1, 1, 0, 0))  # in panels
@example(rows=1700, features=352, targets=None, layout=np.asfortranarray, switches=(0, 0, 0, 1, 0, 0))
@example(rows=1700, features=321, targets=2, layout=np.asarray, switches=(0, 0, 0, 1, 0, 1))  # in place
@settings(max_examples=400)
@given(
    rows=st.sampled_from([1, 64, 511, 512, 513, 1024, 1700]),
    features=st.sampled_from([1, 2, 7, 8, 9, 16, 17, 22, 32, 33, 63, 64, 65, 81, 130, 320, 321, 352]),
    targets=st.sampled_from([None, 1, 2, 5]),
    layout=st.sampled_from(LAYOUTS),
    switches=st.tuples(*[st.booleans()] * 6),
)
def test_every_way_gives_the_sums_of_the_formula(rows, features, targets, layout, switches):
    weighted, moved, some, small_kernels, few, widest = switches
    random = np.random.default_rng(rows + features)
    x, y = layout(random.normal(size=(rows, features))), random.normal(size=(rows, targets or 0))
    x.flags.writeable = False
    weight = random.uniform(size=rows) if weighted else None
    origin = np.append(moved * random.normal(size=features), random.normal(size=targets or 0))
    index = np.arange(0, rows, 2) if some else None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(strips, "has_small_kernels", lambda: small_kernels)
        patch.setattr(products, "has_small_kernels", lambda: small_kernels)
        patch.setattr(products, "_WIDEST_IN_PANELS", 0 if widest else 1000)
        patch.setattr(products, "_UNCACHED_VALUES", 1000 * features)
        patch.setattr(strips, "_PIECE_VALUES", 600 * features)
        patch.setattr(products, "FEW_VALUES", np.inf if few else 0)
        block = Block(x, y if targets else np.zeros(rows, np.intp), weight)
        found = products.sums_about(origin, block, index, diagonal=False, compiled=False)

    centred, shares = (np.hstack([x, y]) - origin)[:: 1 + some], (weight if weighted else np.ones(rows))[:: 1 + some]
    assert_allclose(found.weight, shares.sum(), rtol=1e-13)
    assert_allclose(found.sums, shares @ centred, rtol=1e-12, atol=1e-11)
    assert_allclose(found.products, (centred.T * shares) @ centred, rtol=1e-12, atol=1e-11)
    assert (found.products == found.products.T).all()
