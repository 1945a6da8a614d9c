import copy
import pickle
from itertools import product

import numpy as np
import padasip
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from adaline import AdaptiveFilter, DivergenceError, InputError
from adaline._common.subnormals import FLUSHES

RULES = ["lms", "nlms", "block", "rls"]
PATH = [0.5, -0.3, 0.1]
every_rule = pytest.mark.parametrize("rule", RULES)


def noise(shape, seed=0, kind=float):
    rng = np.random.default_rng(seed)
    return rng.normal(size=shape) + (1j * rng.normal(size=shape) if kind is complex else 0)


def textbook(reference, desired, taps, step, epsilon, leakage):
    line, weights, outputs = np.zeros((taps, reference.shape[1]), reference.dtype), 0, []
    for sample, target in zip(reference, desired, strict=True):
        line = np.vstack([sample, line[:-1]])
        outputs.append(np.sum(weights * line))
        divisor = 1 if epsilon is None else np.sum(abs(line) ** 2) + epsilon
        weights = (1 - leakage) * weights + step * (target - outputs[-1]) * line.conj() / divisor
    return outputs, weights


@given(
    st.integers(1, 40),
    st.integers(1, 3),
    st.sampled_from([float, complex]),
    st.sampled_from([None, 0.0, 1e-3]),
    st.sampled_from([0, 0.01]),
)
def test_given_steps_follow_the_textbook(taps, channels, kind, epsilon, leakage):
    reference, desired = noise((150, channels), 1, kind), noise(150, 2, kind)
    rule, step = ("lms", 0.002) if epsilon is None else ("nlms", 0.6)
    adaptive = AdaptiveFilter(taps, step, rule, epsilon, leakage=leakage)
    output, error = adaptive.process(reference, desired)
    outputs, weights = textbook(reference, desired, taps, step, epsilon, leakage)
    assert_allclose(output, outputs, rtol=1e-9, atol=1e-9)
    assert_allclose(adaptive.weights, weights, rtol=1e-9, atol=1e-9)
    assert_array_equal(error, desired - output)


@given(st.integers(1, 100), st.lists(st.integers(0, 700), min_size=3, max_size=3).map(sorted))
def test_the_textbook_holds_across_filtering_and_new_weights(taps, cuts):
    reference, desired, (freeze, thaw, replace) = noise(700, 1), noise(700, 2), cuts
    weights, expected, new = np.zeros(taps), [], noise(taps, 3)
    for n, line in enumerate(sliding_window_view(np.r_[np.zeros(taps - 1), reference], taps)[:, ::-1]):
        weights = new if n == replace else weights
        expected.append(weights @ line)
        weights = weights + (not freeze <= n < thaw) * 0.5 * (desired[n] - expected[-1]) * line / (line @ line + 0.1)
    adaptive = AdaptiveFilter(taps, 0.5, epsilon=0.1)
    outputs = [adaptive.process(reference[:freeze], desired[:freeze])[0], adaptive.filter(reference[freeze:thaw])]
    outputs.append(adaptive.process(reference[thaw:replace], desired[thaw:replace])[0])
    adaptive.weights = new
    outputs.append(adaptive.process(reference[replace:], desired[replace:])[0])
    assert_allclose(np.concatenate(outputs), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("rule", "peer"),
    [
        ("lms", padasip.filters.FilterLMS(16, mu=0.02, w="zeros")),
        ("nlms", padasip.filters.FilterNLMS(16, mu=0.02, eps=1e-14, w="zeros")),
    ],
)
def test_outputs_match_padasip_even_through_a_sudden_hush(rule, peer):
    reference = noise(2000) * np.repeat([1, 1e-6, 1, 1], 500)
    desired = lfilter(PATH, 1, reference) + 1e-6 * noise(2000, 1)
    expected = peer.run(desired, sliding_window_view(np.r_[np.zeros(15), reference], 16)[:, ::-1])[0]
    output, _ = AdaptiveFilter(16, 0.02, rule, 1e-14).process(reference, desired)
    assert_allclose(output, expected, rtol=0, atol=1e-9)


@every_rule
@given(st.integers(1, 70), st.integers(1, 2), st.lists(st.integers(0, 400)), st.sampled_from([float, complex]))
def test_any_chunking_gives_the_same_output(rule, taps, channels, cuts, kind):
    reference, desired = noise((400, channels), 1, kind), noise(400, 2, kind)
    whole, chunked = AdaptiveFilter(taps, rule=rule), AdaptiveFilter(taps, rule=rule)
    pieces = zip(np.split(reference, sorted(cuts)), np.split(desired, sorted(cuts)), strict=True)
    output = np.concatenate([chunked.process(*piece)[0] for piece in pieces])
    assert_allclose(output, whole.process(reference, desired)[0], rtol=0, atol=1e-11)
    assert_allclose(chunked.weights, whole.weights, rtol=0, atol=1e-11)


@pytest.mark.parametrize("step", [None, 0.5])
@pytest.mark.parametrize("taps", [3, 16, 70, 600])
def test_chunking_does_not_even_change_the_rounding_of_nlms(step, taps):
    reference = noise(6000).astype(np.float32)
    desired = (lfilter(PATH, 1, reference) * np.repeat([1, -1], 3000) + 0.1 * noise(6000, 1)).astype(np.float32)
    whole, chunked = (AdaptiveFilter(taps, step, leakage=1e-5) for _ in range(2))
    cuts = np.cumsum(np.random.default_rng(0).integers(0, 40, 250))
    pieces = zip(np.split(reference, cuts), np.split(desired, cuts), strict=True)
    assert_array_equal(np.hstack([chunked.process(*piece) for piece in pieces]), whole.process(reference, desired))


@every_rule
def test_a_stream_may_come_strided_or_read_only(rule):
    pairs, adaptive = noise((300, 2)), AdaptiveFilter(20, rule=rule)
    reference, desired = (np.frombuffer(column.tobytes()) for column in pairs.T)
    pieces = [(reference[:100], desired[:100]), pairs[100:200].T, (reference[200:], desired[200:])]
    results = np.hstack([adaptive.process(*piece) for piece in pieces])
    assert_allclose(results, AdaptiveFilter(20, rule=rule).process(*pairs.T), atol=1e-12)


@pytest.mark.parametrize("rule", ["nlms", "block"])
def test_the_step_may_change_between_given_and_automatic(rule):
    reference, adaptive = noise(3000), AdaptiveFilter(20, rule=rule)
    for number, step in enumerate([None, 0.5, None]):
        weights, adaptive.step, path = adaptive.weights, step, noise(20, number)
        assert_array_equal(adaptive.weights, weights)
        piece = slice(997 * number, 997 * (number + 1))
        adaptive.process(reference[piece], lfilter(path, 1, reference)[piece])
        assert_allclose(adaptive.weights, path, atol=0.01)


@every_rule
@pytest.mark.parametrize("size", [1, 50])
def test_the_delay_line_carries_over(rule, size):
    reference, adaptive = noise(400), AdaptiveFilter(8, rule=rule)
    desired = lfilter(PATH, 1, reference)
    errors = [adaptive.process(reference[i : i + size], desired[i : i + size])[1] for i in range(0, 400, size)]
    assert_allclose(np.concatenate(errors), AdaptiveFilter(8, rule=rule).process(reference, desired)[1], atol=1e-12)


@every_rule
@pytest.mark.parametrize(("dtype", "result"), [("f4", "f4"), ("f8", "f8"), ("i2", "f8")])
def test_taps_are_identified_in_order_in_any_type(rule, dtype, result):
    reference = np.round(noise(3000) * 500) * 10
    adaptive = AdaptiveFilter(3, rule=rule)
    desired = np.round(lfilter(PATH, 1, reference))
    output, error = adaptive.process(reference.astype(dtype), desired.astype(dtype))
    assert output.shape == error.shape == (3000,)
    assert output.dtype == error.dtype == adaptive.weights.dtype == result
    assert_allclose(adaptive.weights, PATH, atol=1e-5)
    assert_allclose(output, AdaptiveFilter(3, rule=rule).process(reference, desired)[0], atol=0.02)


@every_rule
def test_qpsk_gives_complex_taps(rule):
    symbols = np.exp(1j * np.pi * (np.random.default_rng(0).integers(4, size=2000) / 2 + 0.25))
    adaptive = AdaptiveFilter(2, rule=rule)
    adaptive.process(symbols, lfilter([1, 0.3 + 0.4j], 1, symbols))
    assert_allclose(adaptive.weights, [1, 0.3 + 0.4j], atol=1e-6)


@every_rule
@pytest.mark.parametrize("hush", [slice(3000, 3300), slice(0, 3000), slice(2000, 50_000)])
@pytest.mark.parametrize(("scale", "gain"), [(1, 1), (1e-30, 1), (1e30, 1), (1, 1e6), (1, 1e-6)])
def test_near_silence_causes_no_burst(rule, hush, scale, gain):
    reference = 0.1 * noise(54_000)
    reference[hush] *= 1e-5
    desired = lfilter(PATH, 1, reference) + 1e-3 * noise(54_000, 1)
    _, error = AdaptiveFilter(16, rule=rule).process(reference * scale, desired * scale * gain)
    error /= scale * gain
    assert abs(error[2000:]).max() < (0.02 if hush.start else 3 * abs(desired).max())
    assert error[-1000:].std() < 2e-3


@every_rule
def test_digital_silence_on_either_side_is_harmless(rule):
    gate = np.repeat([0, 1, 0, 1], 2000)
    for reference, desired in ((noise(8000) * gate, noise(8000, 1)), (noise(8000), noise(8000) * gate)):
        assert abs(AdaptiveFilter(8, rule=rule).process(reference, desired)[1]).max() < 10


@pytest.mark.parametrize(("rule", "step"), [*product(["nlms", "block"], [None, 0.5]), ("rls", None)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("level", [1, 30_000])
def test_a_reference_may_start_as_the_remains_of_a_decay(rule, step, dtype, level):
    for faint in np.geomspace(np.finfo(dtype).smallest_subnormal, 1e-12, 80):
        reference = noise(6000) * np.repeat([faint, level, level], 2000)
        desired = lfilter(PATH, 1, reference) + 0.01 * level * noise(6000, 1)
        _, error = AdaptiveFilter(16, step, rule).process(reference.astype(dtype), desired.astype(dtype))
        assert np.isfinite(error).all() and error[-1000:].std() < 0.02 * level, faint


@pytest.mark.parametrize("taps", [5, 100, 1500])
@pytest.mark.parametrize("colour", ["white", "low", "tone", "bursts", "constant"])
def test_block_steps_up_to_one_are_stable(taps, colour):
    white = noise(60_000)
    reference = {
        "white": white,
        "low": lfilter([1], [1, -0.995], white),
        "tone": np.sin(0.3 * np.arange(len(white))),
        "bursts": white * (np.arange(len(white)) % 3000 < 200),
        "constant": 1 + 0 * white,
    }[colour]
    desired = lfilter(PATH, 1, reference)
    _, error = AdaptiveFilter(taps, 1.0, "block", 1e-12).process(reference, desired)
    assert error[-6000:].std() < 0.05 * np.sqrt(np.mean(desired**2))


@every_rule
@pytest.mark.parametrize("kind", [float, complex])
def test_a_frozen_filter_is_a_convolution_with_its_weights(rule, kind):
    reference, desired = noise((900, 2), 1, kind), noise(900, 2, kind)
    adaptive = AdaptiveFilter(37, rule=rule, leakage=1e-4)
    adaptive.process(reference[:500], desired[:500])
    adaptive.frozen, weights = True, adaptive.weights
    expected = sum(lfilter(weights[:, channel], 1, reference[:, channel]) for channel in range(2))
    assert_allclose(adaptive.process(reference[500:], desired[500:])[0], expected[500:], atol=1e-12)
    assert_allclose(adaptive.weights, weights, atol=1e-14)


@every_rule
def test_history_reset_and_pickling(rule):
    reference, desired = noise(100), noise(100, 1)
    adaptive, plain = AdaptiveFilter(4, rule=rule, record_weights=20), AdaptiveFilter(4, rule=rule)
    adaptive.process(reference[:33], desired[:33])
    adaptive = pickle.loads(pickle.dumps(adaptive))
    copy.copy(adaptive).process(desired, reference)
    adaptive.process(reference[33:], desired[33:])
    output, _ = plain.process(reference[:60], desired[:60])
    assert adaptive.weight_history.shape == (5, 4)
    assert_allclose(adaptive.weight_history[2], plain.weights, atol=1e-12)
    adaptive.reset()
    assert not adaptive.weights.any() and not len(adaptive.weight_history)
    assert_allclose(adaptive.process(reference[:60], desired[:60])[0], output, atol=1e-12)


@pytest.mark.parametrize(("rule", "step"), [("lms", 0.5), ("nlms", 2.5), ("block", 8)])
def test_divergence_is_an_error_that_names_a_stable_step(rule, step):
    reference, adaptive = noise(5000), AdaptiveFilter(16, step, rule)
    desired = lfilter(PATH, 1, reference)
    with pytest.raises(DivergenceError, match="diverged at sample") as caught:
        adaptive.process(reference, desired)
    assert np.isfinite(caught.value.loss_curve).all()
    adaptive.step = caught.value.stable_rate / 2
    assert abs(adaptive.process(reference, desired)[1][-1]) < 1e-3


@every_rule
@pytest.mark.parametrize(
    ("reference", "desired", "message"),
    [
        ([1, np.nan], [1, 2.0], "reference is nan at sample 1"),
        ([1, 2.0], [np.inf, 2], "desired signal is inf at sample 0"),
        ([1, 1e200], [1, 2.0], "reference has samples above"),
        ([1.0, 2], [1.0], "2 samples"),
        ([[1, 2]], [1], "2 channels"),
        ([1j], [1], "complex"),
        (["a"], [1], "numbers"),
    ],
)
def test_bad_samples_leave_the_filter_untouched(rule, reference, desired, message):
    adaptive, twin = AdaptiveFilter(4, rule=rule), AdaptiveFilter(4, rule=rule)
    for each in (adaptive, twin):
        each.process(noise(30), noise(30, 1))
    with pytest.raises(InputError, match=message):
        adaptive.process(np.array(reference), np.array(desired))
    assert_array_equal(adaptive.process(noise(30, 2), noise(30, 3)), twin.process(noise(30, 2), noise(30, 3)))


@pytest.mark.parametrize(
    "setting",
    [{"taps": 0}, {"taps": 2.5}, {"taps": 10**12}, {"step": -1}, {"step": np.nan}, {"rule": "sign"}, {"leakage": 2}],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        AdaptiveFilter(**{"taps": 4} | setting)


def test_an_oversized_history_is_refused():
    with pytest.raises(InputError, match="history"):
        AdaptiveFilter(4096, record_weights=True).process(np.ones(10**5), np.ones(10**5))


@every_rule
@pytest.mark.parametrize("kind", [float, complex])
def test_weights_can_be_given_and_set_and_filter_learns_nothing(rule, kind):
    reference, (start, other) = noise((300, 2), 1, kind), noise((2, 21, 2), 2, kind)

    def convolved(weights):
        return sum(lfilter(weights[:, channel], 1, reference[:, channel]) for channel in range(2))

    adaptive = AdaptiveFilter(21, rule=rule, weights=start)
    assert_allclose(adaptive.filter(reference[:100]), convolved(start)[:100], atol=1e-12)
    assert_allclose(adaptive.process(reference[100:150], convolved(start)[100:150])[1], 0, atol=1e-10)
    adaptive.process(reference[150:203], noise(53))
    adaptive.weights = other
    assert_allclose(adaptive.filter(reference[203:]), convolved(other)[203:], atol=1e-12)
    assert_array_equal(adaptive.weights, other)
    adaptive.reset()
    assert_array_equal(adaptive.weights, start)


@given(st.integers(1, 12), st.integers(1, 2), st.sampled_from([float, complex]), st.sampled_from([0.9, 0.99, 1]))
def test_rls_gives_the_weighted_least_squares_solution(taps, channels, kind, forgetting):
    reference, desired = noise((400, channels), 1, kind), noise(400, 2, kind)
    adaptive = AdaptiveFilter(taps, rule="rls", epsilon=0.1, forgetting=forgetting)
    adaptive.process(reference, desired)
    padded = np.vstack([np.zeros((taps - 1, channels)), reference])
    rows = np.array([padded[n : n + taps][::-1].ravel() for n in range(400)])
    weighted = rows.conj().T * forgetting ** np.arange(399, -1, -1)
    expected = np.linalg.solve(weighted @ rows + 0.1 * forgetting**400 * np.eye(rows.shape[1]), weighted @ desired)
    assert_allclose(adaptive.weights.ravel(), expected, atol=1e-8)


@pytest.mark.parametrize("seed", range(10))
def test_rls_learns_within_a_few_lengths_by_default(seed):
    reference = lfilter([1], [1, -0.8], noise(400, seed))
    clean = lfilter(noise(16, 10), 1, reference)
    output, _ = AdaptiveFilter(16, rule="rls").process(reference, clean + 0.03 * noise(400, 11))
    assert (output - clean)[150:].std() < 0.03


def test_rls_matches_padasip():
    reference = noise(1000)
    desired = lfilter(PATH, 1, reference) + 0.1 * noise(1000, 1)
    peer = padasip.filters.FilterRLS(8, mu=0.99, eps=0.001, w="zeros")
    expected = peer.run(desired, sliding_window_view(np.r_[np.zeros(7), reference], 8)[:, ::-1])[0]
    output, _ = AdaptiveFilter(8, rule="rls", epsilon=0.001, forgetting=0.99).process(reference, desired)
    assert_allclose(output, expected, atol=1e-8)


@pytest.mark.parametrize("epsilon", [None, 1e-3])
@pytest.mark.parametrize("dull", [np.zeros(100_000), np.sin(0.3 * np.arange(100_000))])
def test_rls_does_not_wind_up_in_silence_or_on_a_tone(epsilon, dull):
    reference = np.r_[noise(500), dull, noise(500, 1)]
    desired = lfilter(PATH, 1, reference) + 1e-3 * noise(len(reference), 2)
    _, error = AdaptiveFilter(8, rule="rls", epsilon=epsilon, forgetting=0.98).process(reference, desired)
    assert abs(error[100:-500]).max() < 0.02 and error[-400:].std() < 2e-3


@pytest.mark.parametrize("points", [[-1.0, 1.0], [1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j]])
def test_decision_directed_learning_follows_the_textbook(points):
    points = np.array(points)
    received = lfilter([1, 0.4], 1, np.random.default_rng(0).choice(points, 500)) + 0.05 * noise(500)
    weights, line, expected = np.eye(6)[0], np.zeros(6), []
    for sample in received:
        line = np.r_[sample, line[:-1]]
        output = weights @ line
        expected.append((output, error := points[abs(points - output).argmin()] - output))
        weights = weights + 0.01 * error * line.conj()
    adaptive = AdaptiveFilter(6, 0.01, "lms", weights=np.eye(6)[0])
    assert_allclose(np.transpose(adaptive.process(received, constellation=points)), expected, atol=1e-10)


@every_rule
def test_decisions_open_the_eye_with_default_settings(rule):
    points = np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j])
    sent = np.random.default_rng(0).choice(points, 4000)
    received = lfilter([1, 0.3 + 0.3j], 1, sent) + 0.03 * noise(4000, 1, complex)
    output, _ = AdaptiveFilter(11, rule=rule, weights=np.eye(11)[0]).process(received, constellation=points)
    assert abs(output - sent)[2000:].std() < 0.05


@given(st.integers(1, 70), st.integers(1, 15), st.integers(1, 2), st.sampled_from([None, 0.1]), st.integers(0, 200))
def test_filtered_x_follows_the_textbook(taps, length, channels, epsilon, cut):
    reference, desired, path = noise((200, channels), 1), noise(200, 2), noise(length, 3) / length
    plain, filtered = (
        np.vstack([np.zeros((taps - 1, channels)), x]) for x in (reference, lfilter(path, 1, reference, 0))
    )
    weights, outputs, errors = np.zeros((taps, channels)), [], []
    for n in range(200):
        outputs.append(np.sum(weights * plain[n : n + taps][::-1]))
        errors.append(desired[n] - np.convolve(outputs, path)[n])
        line = filtered[n : n + taps][::-1]
        weights = weights + 0.002 * errors[-1] * line / (1 if epsilon is None else np.sum(line**2) + epsilon)
    adaptive = AdaptiveFilter(taps, 0.002, "lms" if epsilon is None else "nlms", epsilon, secondary_path=path)
    pieces = [adaptive.process(reference[piece], desired[piece]) for piece in (slice(cut), slice(cut, None))]
    assert_allclose(np.hstack(pieces), [outputs, errors], atol=1e-10)
    assert_allclose(adaptive.weights, weights, atol=1e-10)


@pytest.mark.parametrize("rule", ["lms", "nlms"])
def test_filtered_x_needs_no_step_even_behind_a_long_delay(rule):
    reference, path = noise(4000), np.r_[np.zeros(50), -0.8, 0.3]
    desired = lfilter(np.convolve(path, PATH), 1, reference)
    adaptive = AdaptiveFilter(8, rule=rule, secondary_path=path)
    output, error = adaptive.process(reference, desired)
    assert_allclose(error, desired - lfilter(path, 1, output), atol=1e-12)
    assert_allclose(adaptive.weights[:3], PATH, atol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: AdaptiveFilter(4, 0.1, "rls"), "step does not apply to rule='rls'"),
        (lambda: AdaptiveFilter(4, forgetting=0.9), "but to rule='rls'"),
        (lambda: AdaptiveFilter(4, rule="rls", forgetting=1.1), "at most 1"),
        (lambda: AdaptiveFilter(4096, rule="rls"), "at most 1,024 weights.*rule='block'"),
        (lambda: AdaptiveFilter(4, rule="block", secondary_path=[1]), "secondary_path does not apply"),
        (lambda: AdaptiveFilter(4, secondary_path=[]), "at least one number"),
        (lambda: AdaptiveFilter(4, weights=[1, 2]), "each of 4 taps"),
        (lambda: AdaptiveFilter(2, weights=[1, np.nan]), "nan"),
        (lambda: AdaptiveFilter(2, weights=[1, 2]).filter(np.ones((5, 3))), "weights are for 1"),
        (lambda: AdaptiveFilter(2).process([1, 2]), "either"),
        (lambda: AdaptiveFilter(2).process([1, 2], [1, 2], constellation=[1]), "either"),
    ],
)
def test_settings_that_do_not_go_together_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@every_rule
@pytest.mark.parametrize("record", [0, 2])
def test_refused_first_samples_fix_neither_type_nor_channels(rule, record):
    adaptive, bad = AdaptiveFilter(2, rule=rule, record_weights=record), np.array([1, 2, 3, np.nan], np.float32)
    adaptive.weights = [1, 2]
    with pytest.raises(InputError, match="reference is nan at sample 3"):
        adaptive.process(bad, bad)
    assert_allclose(adaptive.filter([1j, 0]), [1j, 2j], atol=1e-12)


def test_a_bad_sample_is_placed_in_its_channel():
    with pytest.raises(InputError, match="sample 1, channel 0"):
        AdaptiveFilter(2).process([[1, 2], [np.inf, 4]], [1, 2])


@pytest.mark.skipif(not FLUSHES, reason="only x86 processors are slow on subnormal numbers")
@pytest.mark.parametrize(("rule", "step"), [("nlms", None), ("nlms", 0.5), ("block", 1.0), ("block", None)])
def test_silence_leaves_no_subnormal_numbers_and_the_callers_arithmetic_as_it_was(rule, step):
    reference, tiny = noise(40_000).astype(np.float32), np.finfo(np.float32).tiny
    adaptive = AdaptiveFilter(16, step, rule, 1e-6)
    output, _ = adaptive.process(reference, reference * (np.arange(40_000) < 1000))
    for values in (output, adaptive.weights):
        assert not ((values != 0) & (abs(values) < tiny)).any()
    assert tiny / 2 * 2 == tiny


@pytest.mark.parametrize("rule", ["nlms", "block"])
def test_divergence_leaves_the_callers_arithmetic_as_it_was(rule):
    with pytest.raises(DivergenceError):
        AdaptiveFilter(16, 8, rule).process(noise(5000), noise(5000, 1))
    assert np.finfo(float).tiny / 2 * 2 > 0
