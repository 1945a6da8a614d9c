"""With no step given, a filter learns fast, settles low and does no harm."""

from itertools import product

import numpy as np
import pytest
import soundfile
from scipy.signal import lfilter

from adaline import AdaptiveFilter

every_rule = pytest.mark.parametrize("rule", ["lms", "nlms", "block", "rls"])
large_steps = pytest.mark.parametrize(("rule", "step"), [("nlms", 0.7), ("block", 1.0)])
lms_rules = pytest.mark.parametrize("rule", ["lms", "nlms", "block"])


def decibels(above, below):
    return 10 * np.log10(np.sum(np.square(above, dtype=float)) / np.sum(np.square(below, dtype=float)))


def system(taps, rng):
    response = rng.normal(size=taps) * np.exp(-3 * np.arange(taps) / taps)
    return response / np.linalg.norm(response)


def clip(shared, name, seconds=12):
    """The loudspeaker and the microphone."""
    channels, rate = soundfile.read(shared / "echo" / f"{name}.flac", dtype="float32")
    return channels[: seconds * rate, 1], channels[: seconds * rate, 0], rate


def loudest_second(before, after, rate):
    return max(decibels(after[i : i + rate], before[i : i + rate]) for i in range(0, len(before) - rate, rate // 4))


@lms_rules
@pytest.mark.parametrize("name", ["both_1", "both_2", "near_only", "truth_3"])
def test_no_second_of_a_real_call_gets_louder(shared, rule, name):
    loudspeaker, microphone, rate = clip(shared, name)
    _, error = AdaptiveFilter(4096, rule=rule).process(loudspeaker, microphone)
    print(f"{name}, {rule}: the loudest second changes by {loudest_second(microphone, error, rate):+.1f} dB")
    assert loudest_second(microphone, error, rate) < 1


@pytest.mark.parametrize("rule", ["nlms", "block"])
def test_the_automatic_epsilon_is_no_worse_than_a_fixed_one(shared, rule):
    loudspeaker, microphone, rate = clip(shared, "both_1")
    automatic, fixed = (AdaptiveFilter(4096, 0.5, rule, e).process(loudspeaker, microphone)[1] for e in (None, 1e-3))
    assert decibels(fixed, automatic) > 0 and loudest_second(microphone, automatic, rate) < 2


@pytest.mark.parametrize("name", ["far_counting", "far_laptop", "far_music"])
def test_a_real_echo_is_followed_as_well_as_with_a_large_step(shared, name):
    loudspeaker, microphone, _ = clip(shared, name)
    automatic, fixed = (AdaptiveFilter(4096, step).process(loudspeaker, microphone)[1] for step in (None, 0.5))
    print(f"{name}: {decibels(microphone, automatic):.1f} dB, and {decibels(microphone, fixed):.1f} dB with step 0.5")
    assert decibels(automatic, fixed) < 1


def test_rls_makes_no_second_of_a_real_call_louder(shared):
    loudspeaker, microphone, rate = clip(shared, "both_1")
    assert loudest_second(microphone, AdaptiveFilter(64, rule="rls").process(loudspeaker, microphone)[1], rate) < 1


@pytest.mark.parametrize(("rule", "taps"), [*product(["nlms", "block"], [32, 512, 1024, 4096]), ("rls", 32)])
def test_speech_over_a_reference_of_hiss_is_left_alone(shared, rule, taps):
    hiss, speech, _ = clip(shared, "near_only")
    damage, _ = AdaptiveFilter(taps, rule=rule).process(hiss, speech)
    print(f"{rule}, {taps} taps: the damage lies {decibels(speech, damage):.1f} dB below the speech")
    assert decibels(speech, damage) > 20


@every_rule
@pytest.mark.parametrize("pole", [0, 0.9, 0.98])
@pytest.mark.parametrize("pauses", [True, False])
def test_noise_as_loud_as_the_speech_is_cancelled(shared, rule, pole, pauses):
    speech, reductions = soundfile.read(shared / "signals" / "arctic_a0007.wav")[0], []
    speech = speech if pauses else np.tile(speech[9000:52_000], 2)
    for rng in map(np.random.default_rng, range(5)):
        source = lfilter([1], [1, -pole], rng.normal(size=len(speech)))
        noise = lfilter(system(24, rng), 1, source)
        noise *= speech.std() / noise.std()
        reductions.append(decibels(noise, AdaptiveFilter(32, rule=rule).process(source, speech + noise)[1] - speech))
    print(f"{rule}, pole {pole}, pauses {pauses}: {min(reductions):.1f} to {max(reductions):.1f} dB")
    assert min(reductions) > 22


@every_rule
def test_noise_is_cancelled_again_after_the_microphone_was_muted(shared, rule):
    speech, reductions = soundfile.read(shared / "signals" / "arctic_a0007.wav")[0], []
    for rng in map(np.random.default_rng, range(5)):
        source, adaptive = rng.normal(size=len(speech)) * speech.std(), AdaptiveFilter(32, rule=rule)
        noise = lfilter(system(24, rng), 1, source)
        for heard in (speech + noise, 0 * noise, 0 * noise, 0 * noise, speech + noise):
            _, error = adaptive.process(source, heard)
        reductions.append(decibels(noise, error - speech))
    print(f"{rule}, after muting: {min(reductions):.1f} to {max(reductions):.1f} dB")
    assert min(reductions) > 22


@every_rule
def test_a_tone_is_cancelled_without_a_notch_in_the_speech(shared, rule):
    speech = soundfile.read(shared / "signals" / "arctic_a0007.wav")[0]
    phase = 2 * np.pi * 200 / 16_000 * np.arange(len(speech))
    tone = np.sqrt(2) * speech.std() * np.sin(phase + 1)
    assert decibels(tone, AdaptiveFilter(32, rule=rule).process(np.sin(phase), speech + tone)[1] - speech) > 22


@every_rule
def test_a_tone_is_lifted_out_of_noise(rule):
    gains = []
    for seed, frequency in enumerate(np.linspace(0.1, 3, 12)):
        tone = np.sqrt(2) * np.sin(frequency * np.arange(20_000))
        signal = tone + np.random.default_rng(seed).normal(size=len(tone))
        output, _ = AdaptiveFilter(64, rule=rule).process(np.r_[0, signal[:-1]], signal)
        gains.append(decibels(tone[10_000:], (output - tone)[10_000:]))
    print(f"line enhancer, {rule}: {min(gains):.1f} to {max(gains):.1f} dB, {np.mean(gains):.1f} on average")
    assert np.mean(gains) > 14


@every_rule
def test_an_autoregressive_series_gives_its_weights(rule):
    misses = []
    for rng in map(np.random.default_rng, range(20)):
        series, adaptive = lfilter([1], [1, -0.75, 0.5], rng.normal(size=20_000)), AdaptiveFilter(2, rule=rule)
        adaptive.process(np.r_[0, series[:-1]], series)
        misses.append(abs(adaptive.weights - [0.75, -0.5]).max())
    print(f"AR(2), {rule}: within {max(misses):.3f}")
    assert max(misses) < 0.05


@large_steps
@pytest.mark.parametrize("taps", [4, 8, 16, 32, 200])
@pytest.mark.parametrize("pole", [0, 0.9])
def test_it_learns_as_fast_as_a_large_step_and_settles_lower(rule, step, taps, pole):
    rng, length, runs, powers = np.random.default_rng(0), 200 * taps, max(8, 400 // taps), 0
    for _ in range(runs):
        reference = lfilter([1], [1, -pole], rng.normal(size=2 * length))
        first, second = (lfilter(system(taps, rng), 1, reference) for _ in range(2))
        clean = np.r_[first[:length], second[length:]]
        desired = clean + 0.01 * clean.std() * rng.normal(size=len(clean))
        outputs = [AdaptiveFilter(taps, given, rule).process(reference, desired)[0] for given in (None, step)]
        powers = powers + ((np.array(outputs) - clean) ** 2 / clean.var()).reshape(2, 2, -1, taps).mean(axis=3)
    # In lengths of the filter, at the start and after the change.
    settled = np.argmax(powers[..., 1:] / runs < 1e-3, axis=2)
    print(rule, taps, pole, settled.tolist())
    assert (settled[0] <= 1.1 * settled[1] + 1).all() and settled.all()
    assert (powers[0, :, -50:].mean(axis=1) < powers[1, :, -50:].mean(axis=1) / 4).all()


@large_steps
@pytest.mark.parametrize("taps", [4, 16])
@pytest.mark.parametrize("pole", [0, 0.9])
@pytest.mark.parametrize("speed", [1e-2, 1e-3, 1e-4])
def test_it_follows_a_drifting_system_as_well_as_a_large_step(rule, step, taps, pole, speed):
    rng, time, errors = np.random.default_rng(0), np.arange(15_000), []
    for _ in range(4):
        reference = lfilter([np.sqrt(1 - pole**2)], [1, -pole], rng.normal(size=len(time)))
        fixed, moving = (lfilter(system(taps, rng), 1, reference) for _ in range(2))
        clean = fixed + np.sin(speed * time) * moving
        desired = clean + 0.01 * rng.normal(size=len(time))
        errors.append([AdaptiveFilter(taps, s, rule).process(reference, desired)[0] - clean for s in (None, step)])
    automatic, given = np.swapaxes(errors, 0, 1)[..., 3000:]
    print(f"{rule}, {taps} taps, pole {pole}, speed {speed}: {decibels(automatic, given):+.1f} dB")
    assert decibels(automatic, given) < 1
