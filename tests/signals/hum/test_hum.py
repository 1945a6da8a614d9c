import copy
import pickle

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rooms import decibels, talker
from scipy.signal import lfilter, periodogram, welch

from adaline import HumCanceller, InputError, remove_hum, track_hum
from adaline.signals.hum.removal import hum_blocks
from adaline.signals.streams import Outcome

pytestmark = pytest.mark.filterwarnings("error")


def buzz(frequency, rate, amplitudes=(1, 0.3)):
    phase = 2 * np.pi * np.cumsum(frequency) / rate
    return sum(amplitude * np.sin(k * phase + k) for k, amplitude in enumerate(amplitudes, 1))


def live(signal, rate, mains=None):
    return HumCanceller(rate, mains).process(signal)


both_ways = pytest.mark.parametrize("clean", [remove_hum, live])


def line_heights(before, after, rate, mains):
    """Before and after, for each line that stands 6 dB high."""
    frequency, powers = welch(np.array([before, after], float), rate, nperseg=8 * rate, axis=1)
    powers, heights = powers.mean(axis=2), {}
    for line in range(mains, rate // 2 + 1, mains):
        distance = abs(frequency - line)
        level = np.median(powers[0, (distance >= 2) & (distance <= 4)])
        heights[line] = 10 * np.log10(powers[:, distance <= 0.26].max(axis=1) / level)
    return {line: height.round(1).tolist() for line, height in heights.items() if height[0] >= 6}


def brain_waves(seconds, rate, channels, seed=0):
    noise = np.random.default_rng(seed).normal(size=(seconds * rate, channels))
    return lfilter([1], [1, -0.95], noise, axis=0) + 1000 * np.arange(channels)


def wandering_hum(seconds, rate, mains, amplitudes, channels):
    """Each channel has its own gains and phases."""
    rng, time = np.random.default_rng(1), np.arange(seconds * rate)[:, None] / rate
    phase = 2 * np.pi * np.cumsum(mains + 0.03 * np.sin(time / 7), axis=0) / rate
    return sum(
        amplitude * rng.lognormal(0, 0.5, channels) * np.cos(k * phase + rng.uniform(0, 7, channels))
        for k, amplitude in enumerate(amplitudes, 1)
    )


@pytest.mark.parametrize(
    ("name", "rate", "mains", "lines"),
    [("ecg_ptb_1000hz", 1000, 50, {50, 250, 350, 450}), ("ecg_mitbih_360hz", 360, 60, {60, 120, 180})],
)
def test_lines_in_real_ecgs_end_level_with_the_spectrum(shared, name, rate, mains, lines):
    ecg = np.load(shared / "hum" / f"{name}.npy")
    heights = line_heights(ecg, remove_hum(ecg, rate), rate, mains)
    print(name, heights)
    assert set(heights) == lines and all(-6 < after < 3 for _, after in heights.values())
    heights = line_heights(ecg[8 * rate :], live(ecg, rate)[8 * rate :], rate, mains)
    print("live", heights)
    assert all(-6 < after < 3 for _, after in heights.values())


@both_ways
@pytest.mark.parametrize(("rate", "mains"), [(250, 60), (512, 50)])
@pytest.mark.parametrize("strength", [0.5, 30])
def test_lines_in_many_channels_end_level_with_the_spectrum(clean, rate, mains, strength):
    signal = brain_waves(70, rate, 12) + strength * wandering_hum(70, rate, mains, [1, 0.3], 12)
    heights = line_heights(signal[8 * rate :], clean(signal, rate)[8 * rate :], rate, mains)
    assert len(heights) == 2 and all(-6 < after < 3 for _, after in heights.values())


def test_lines_end_level_in_the_shorter_stretches_of_64_channels():
    signal = brain_waves(45, 1000, 64) + 3 * wandering_hum(45, 1000, 50, [1, 0, 0.3], 64)
    heights = line_heights(signal, remove_hum(signal, 1000), 1000, 50)
    assert set(heights) == {50, 150} and all(-6 < after < 3 for _, after in heights.values())


def test_hum_that_jumps_in_phase_as_in_joined_epochs_is_removed():
    jumps = np.repeat(np.random.default_rng(0).uniform(0, 7, 20), 750)[:, None]
    signal = brain_waves(60, 250, 4) + 2 * np.cos(2 * np.pi * 60 * np.arange(15_000)[:, None] / 250 + jumps)
    before, after = line_heights(signal, remove_hum(signal, 250), 250, 60)[60]
    assert before > 20 and -6 < after < 3


def test_live_follows_the_jumps_that_lost_samples_make():
    kept = np.arange(60 * 250) % 1750 != 1749
    wanted, hum = brain_waves(60, 250, 4)[kept], 10 * wandering_hum(60, 250, 60, [1], 4)[kept]
    cleaned = live(wanted + hum, 250)
    before, after = line_heights((wanted + hum)[2000:], cleaned[2000:], 250, 60)[60]
    assert before > 35 and -6 < after < 5 and decibels(hum[2000:], (cleaned - wanted)[2000:]) > 17


@both_ways
@pytest.mark.parametrize("channels", [3, 9])
def test_a_channel_stuck_at_one_value_is_not_taken_for_hum(clean, channels):
    signal = brain_waves(30, 250, channels) + 3 * wandering_hum(30, 250, 60, [1], channels)
    signal[:, 1] = 187_500.1
    cleaned = clean(signal, 250)
    assert_array_equal(cleaned[:, 1], signal[:, 1])
    assert -6 < line_heights(signal[2000:], cleaned[2000:], 250, 60)[60][1] < 3


def test_a_faint_line_in_one_channel_is_found_in_a_long_recording():
    heights = []
    for seed in range(8):
        signal = np.random.default_rng(seed).normal(size=(120 * 250, 1))
        signal[:, 0] += buzz(np.full(len(signal), 50.01), 250, [0.105])
        heights += line_heights(signal, remove_hum(signal, 250), 250, 50).values()
    assert len(heights) > 5 and all(before < 9 and -6 < after < 3 for before, after in heights)


@pytest.mark.parametrize(("clean", "seconds"), [(remove_hum, 0), (live, 8)])
def test_the_mains_itself_ends_level_with_the_spectrum(shared, clean, seconds):
    """A tone at 98.8 Hz must not deepen the notch at 100 Hz."""
    mains, rate = soundfile.read(shared / "hum" / "mains.wav", always_2d=True)
    heights = line_heights(mains[seconds * rate :], clean(mains, rate)[seconds * rate :], rate, 50)
    print("mains", clean.__name__, heights)
    assert len(heights) == 4 and all(-6 < after < 3 for _, after in heights.values())


def test_the_search_starts_again_when_hum_gives_way_to_another():
    time, wanted = np.arange(300 * 250) / 250, brain_waves(300, 250, 1)[:, 0]
    left = remove_hum(wanted + 5 * np.sin(2 * np.pi * np.where(time < 30, 50, 60) * time), 250) - wanted
    assert left[time < 29].std() < 0.3 and left[time > 60].std() < 0.3


@both_ways
def test_real_music_keeps_its_notes_beside_hum(shared, clean):
    both, rate = soundfile.read(shared / "echo" / "far_music.flac")
    music = both[:, 1]
    hum = 0.1 * music.std() * buzz(np.full(len(music), 60.02), rate, [1, 0.3, 0.5])
    margin = decibels(music[8 * rate :], (clean(music + hum, rate) - music)[8 * rate :])
    print(f"{clean.__name__}: the error lies {margin:.1f} dB below the music")
    assert margin > 32


def test_hum_in_one_of_many_channels_is_found_and_the_others_are_spared():
    wanted = brain_waves(20, 500, 30)
    signal = wanted.copy()
    signal[:, 17] += (hum := buzz(np.full(10_000, 60.02), 500, [3]))
    left = remove_hum(signal, 500) - wanted
    assert decibels(hum, left[:, 17]) > 20
    assert decibels(np.delete(wanted - wanted.mean(axis=0), 17, axis=1), np.delete(left, 17, axis=1)) > 35


@both_ways
def test_hum_may_come_and_go(clean):
    time, wanted = np.arange(120 * 250) / 250, brain_waves(120, 250, 1)[:, 0]
    left = clean(wanted + 5 * np.sin(2 * np.pi * 50.03 * time) * ((time > 30) & (time < 70)), 250) - wanted
    assert not left[time < 20].any()
    assert left[(time > 34) & (time < 69)].std() < 0.3 and left[time > 80].std() < 0.1


@pytest.mark.parametrize("start", [24, 48, 120, 240, 264, 288, 312])
@pytest.mark.parametrize("mains", [None, 60])
def test_hum_is_found_in_any_stretch_of_a_long_recording(start, mains):
    time, wanted = np.arange(336 * 250) / 250, brain_waves(336, 250, 4)
    hum = np.sin(2 * np.pi * 60.02 * time) * (abs(time - start - 12) < 12)
    left = remove_hum(wanted + np.outer(hum, [0, 0, 1, 0]), 250, mains) - wanted
    assert not left[time < start - 24].any() and decibels(hum, left[:, 2]) > 10


@both_ways
@pytest.mark.parametrize("kind", ["speech", "noise", "heartbeat", "tone", "silence"])
def test_a_signal_with_no_hum_is_unchanged(clean, kind):
    time = np.arange(12 * 8000) / 8000
    signal = {
        "speech": talker(12, 8000, 0),
        "noise": np.random.default_rng(0).normal(size=len(time)),
        "heartbeat": np.exp(-(((time % 1 - 0.5) / 0.008) ** 2)),  # it has lines at 50 and 60 Hz, and all others
        "tone": np.sin(2 * np.pi * 400 * time) + np.random.default_rng(0).normal(0, 0.01, len(time)),
        "silence": 0 * time,
    }[kind]
    assert_array_equal(clean(signal, 8000), signal)


@both_ways
@pytest.mark.parametrize("frequency", [49, 50.7, 51, 60.9])
@pytest.mark.parametrize("amplitude", [1, 1000])
def test_a_tone_further_off_than_a_grid_strays_is_unchanged(clean, frequency, amplitude):
    signal = brain_waves(40, 250, 1)[:, 0] + buzz(np.full(10_000, frequency), 250, [amplitude])
    assert_array_equal(clean(signal, 250), signal)


@both_ways
def test_a_tone_that_wanders_closer_to_the_mains_is_still_unchanged(clean):
    signal = brain_waves(72, 250, 1)[:, 0] + buzz(np.repeat([51, 50.4], 9000), 250, [1])
    assert_array_equal(clean(signal, 250), signal)


@both_ways
def test_hum_from_a_generator_is_followed_further_when_the_mains_is_given(clean):
    hum = buzz(np.full(2500, 50.8), 250)
    assert decibels(hum[1000:], clean(hum, 250, 50)[1000:]) > 40


@both_ways
@pytest.mark.parametrize("name", ["signals/arctic_a0007.wav", "echo/near_only.flac", "echo/both_1.flac"])
def test_real_speech_is_unchanged(shared, clean, name):
    speech, rate = soundfile.read(shared / name)
    assert_array_equal(clean(speech, rate), speech)


def test_a_note_near_a_harmonic_survives_beside_hum():
    time = np.arange(20 * 8000) / 8000
    wanted = np.sin(2 * np.pi * 98 * time) * (time % 5 > 3) + np.random.default_rng(0).normal(0, 0.01, len(time))
    hum = 0.01 * buzz(np.full(len(time), 50), 8000)
    assert decibels(wanted, remove_hum(wanted + hum, 8000) - wanted) > 30


@both_ways
@pytest.mark.parametrize(("given_mains", "true_mains"), [(50, 60), (60, 50)])
def test_a_wrong_mains_frequency_is_named(clean, given_mains, true_mains):
    signal = buzz(np.full(1500, true_mains), 500) + np.random.default_rng(0).normal(0, 0.1, 1500)
    with pytest.warns(UserWarning, match=f"hum is at {true_mains} Hz.*mains={true_mains}") as caught:
        assert_array_equal(clean(signal, 500, given_mains), signal)
    assert len(caught) == 1


@pytest.mark.parametrize(("rate", "mains"), [(200, 16.7), (8000, 400), (110, 50), (44_100, 60)])
def test_other_frequencies_and_rates(rate, mains):
    hum = buzz(np.full(6 * rate, mains + 0.1), rate, [1])
    assert decibels(hum, remove_hum(hum, rate, mains)) > 40


@pytest.mark.parametrize("seconds", [0.5, 0.8, 1, 1.5])
@pytest.mark.parametrize("mains", [50, 60])
def test_a_brief_recording_is_cleaned(seconds, mains):
    hum = buzz(np.full(int(500 * seconds), mains), 500, [1])
    noise = np.random.default_rng(0).normal(0, 0.05, len(hum))
    assert decibels(hum, remove_hum(hum + noise, 500) - noise) > 20
    assert_array_equal(remove_hum(noise, 500), noise)


@pytest.mark.parametrize("length", [8_999, 9_000, 9_001, 15_003, 89_999, 90_000, 100_001])
def test_no_seam_shows_between_stretches(length):
    hum = buzz(np.full(length, 60.02), 250, [1])
    assert abs(remove_hum(hum, 250)).max() < 0.01


@settings(max_examples=15)
@given(st.lists(st.integers(0, 3000)), st.integers(1, 3))
def test_live_gives_the_same_in_any_chunks_and_uses_no_later_sample(cuts, channels):
    signal = brain_waves(6, 500, channels) + 5 * wandering_hum(6, 500, 50, [1, 0.3], channels)
    canceller = HumCanceller(500)
    chunked = np.concatenate([canceller.process(chunk) for chunk in np.split(signal, sorted(cuts))])
    assert_allclose(chunked, live(signal, 500), rtol=0, atol=1e-9)
    assert canceller.frequency == pytest.approx(50.02, abs=0.05)


def test_live_state_survives_bad_samples_copying_and_pickling():
    signal = buzz(np.full(3000, 60), 500).astype("f4")
    canceller = HumCanceller(500)
    first = canceller.process(signal[:2001])
    twins = [copy.copy(canceller), pickle.loads(pickle.dumps(canceller))]
    for bad, message in (([0, np.nan], "nan at sample 1"), (np.ones((5, 2)), "1 channel before")):
        with pytest.raises(InputError, match=message):
            canceller.process(bad)
    rest = [canceller.process(sample) for sample in signal[2001:]]
    assert first.dtype == "f4" and abs(first[750:]).max() < 0.05
    for twin in twins:
        assert_allclose(twin.process(signal[2001:]), np.concatenate(rest), atol=1e-6)
    canceller.reset()
    assert canceller.frequency is None
    assert_array_equal(canceller.process(signal[:2001]), first)


def test_a_short_recording_has_fewer_chance_peaks_than_its_own_noise():
    """Ten seconds make one segment of Welch's spectrum, in which even a perfect canceller often leaves a peak."""
    outside, hum = [], buzz(np.full(2500, 50.02), 250, [3])[:, None]
    for seed in range(100):
        noise = np.random.default_rng(seed).normal(size=hum.shape)
        heights = [line_heights(noise + hum, each, 250, 50)[50][1] for each in (noise, remove_hum(noise + hum, 250))]
        outside.append([not -6 < height < 3 for height in heights])
    perfect, ours = np.mean(outside, axis=0)
    print(f"10 s, outside -6 to 3 dB: {perfect:.0%} if the hum is removed exactly, {ours:.0%} by remove_hum")
    assert ours < 0.25 < 0.5 < perfect


def test_the_ecg_loses_its_hum_and_keeps_the_rest(shared):
    ecg = np.loadtxt(shared / "signals" / "ecg50hz.dat")
    cleaned = remove_hum(ecg, 1000)
    frequency, (before, after) = periodogram([ecg[2000:], cleaned[2000:]], 1000, "hann")
    line, heart = abs(frequency - 50) <= 0.5, (frequency >= 1) & (frequency <= 40)
    line_fall, heart_fall = (10 * np.log10(before[band].sum() / after[band].sum()) for band in (line, heart))
    print(f"ECG: {line_fall:.1f} dB at 50 Hz, {heart_fall:.3f} dB at 1–40 Hz")
    assert line_fall > 30 and abs(heart_fall) < 0.2
    assert cleaned.mean() == pytest.approx(ecg.mean(), rel=1e-3)


@pytest.mark.parametrize(("rate", "mains"), [(250, 50), (1000, 60), (8000, 50)])
@pytest.mark.parametrize("drift", [(0.5, 0.5), (-0.5, -0.5), (-0.5, 0.5)])
def test_drifting_hum_goes_from_the_first_sample(rate, mains, drift):
    hum = buzz(mains + np.linspace(*drift, 10 * rate), rate)
    wanted = 2000 + 0.3 * np.sin(2 * np.pi * 3 * np.arange(len(hum)) / rate)
    left = remove_hum(wanted + hum, rate, mains) - wanted
    assert decibels(hum, left) > 30
    assert decibels(hum[: rate // 2], left[: rate // 2]) > 25


@pytest.mark.parametrize("frequency", [1, 10, 24.5, 30, 37.5, 40, 45])
def test_tones_below_the_mains_keep_their_level(frequency):
    tone = 0.1 * np.sin(2 * np.pi * frequency * np.arange(8000) / 1000)
    assert abs(decibels(tone, remove_hum(tone + buzz(np.full(8000, 50), 1000), 1000))) < 0.2


def test_speech_survives():
    speech = talker(5, 8000, 0)
    assert decibels(speech, remove_hum(speech + 0.02 * buzz(np.full(40_000, 50.2), 8000), 8000) - speech) > 30


def test_amplitudes_and_frequency_are_tracked():
    amplitudes = [325, 0, 16, 0, 8]
    voltage = buzz(np.full(12_000, 49.8), 2000, amplitudes) * np.repeat([1, 0.8], 6000)
    hum = track_hum(voltage, 2000, harmonics=5)
    assert_allclose(hum.amplitudes[[5900, -1]], np.outer([1, 0.8], amplitudes), atol=0.2)
    assert hum.frequency[-1] == pytest.approx(49.8, abs=0.005)
    assert_array_equal(hum.cleaned, remove_hum(voltage, 2000, harmonics=5))


def test_blocks_channels_types_and_scales_agree():
    signal = buzz(np.full(5000, 50.1), 1000)[:, None] + np.random.default_rng(0).normal(0, 0.1, (5000, 2))
    whole = remove_hum(signal, 1000)
    assert_array_equal(
        np.concatenate([after for _, after in hum_blocks(np.split(signal, 50), 50, Outcome(1000))]), whole
    )
    assert_allclose(remove_hum(signal * [1e-12, 1e9], 1000) * [1e12, 1e-9], whole, atol=1e-8)
    assert remove_hum(signal.astype("f4"), 1000).dtype == "f4"


@pytest.mark.parametrize(("seconds", "channels"), [(400, 1), (40, 64)])
def test_long_recordings_give_the_same_in_blocks_and_on_threads(seconds, channels):
    signal = brain_waves(seconds, 1000, channels) + wandering_hum(seconds, 1000, 50, [3], channels)
    blocks = [after for _, after in hum_blocks(np.array_split(signal, 37), None, Outcome(1000))]
    assert_allclose(np.concatenate(blocks), remove_hum(np.asfortranarray(signal), 1000), rtol=0, atol=1e-8)


@pytest.mark.parametrize("length", [0, 1, 500])
def test_a_constant_is_left_alone(length):
    assert_array_equal(remove_hum(np.full(length, 7), 1000), np.full(length, 7.0))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, np.nan], 1000), "nan at sample 1"),
        (([0, 1], 90), "above 100 Hz"),
        (([0, 1], 0), "sample rate"),
        (([0, 1], 1000, 50, 10), "from 1 to 9"),
        ((np.ones((2, 500)), 1000), "transpose"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        remove_hum(*arguments)
