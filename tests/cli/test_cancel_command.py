import re
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from numpy.testing import assert_allclose
from rooms import decibels, record, talker
from scipy.signal import welch

from adaline import cancel, remove_hum

RATE = 8000


@pytest.fixture
def call(cli):
    far = talker(4, RATE, 1)
    soundfile.write("far.wav", far, RATE)
    soundfile.write("mic.wav", record(far, RATE, 0), RATE)
    return soundfile.read("mic.wav")[0], soundfile.read("far.wav")[0]


@pytest.mark.parametrize("output", ["out.wav", "out.FLAC"])
def test_audio_matches_the_function_and_the_printed_reduction(cli, call, output):
    result = cli("cancel", "mic.wav", "--reference", "far.wav", "-o", output)
    cleaned, rate = soundfile.read(output)
    assert (result.code, result.err, rate, soundfile.info(output).subtype) == (0, "", RATE, "PCM_16")
    assert_allclose(cleaned, cancel(*call, RATE), atol=2**-15)
    assert float(re.search(r"([\d.]+) dB", result.out)[1]) == pytest.approx(decibels(call[0], cleaned), abs=0.2)
    assert "Delay: 70.0 ms" in result.out


@pytest.mark.parametrize(("extra", "word"), [(-300, "shorter"), (300, "longer")])
def test_slightly_unequal_lengths_are_accepted(cli, call, extra, word):
    soundfile.write("far.wav", np.resize(call[1], len(call[1]) + extra), RATE)
    result = cli("cancel", "mic.wav", "--reference", "far.wav", "-o", "out.wav")
    assert f"300 samples {word}" in result.err
    assert decibels(call[0], soundfile.read("out.wav")[0]) > 20
    assert soundfile.info("out.wav").frames == len(call[0])


def test_channels_of_one_file(cli, call):
    soundfile.write("both.wav", np.column_stack(call), RATE, "FLOAT")
    assert cli("cancel", "both.wav", "--column", 1, "--reference-columns", 2, "-o", "out.wav").code == 0
    assert_allclose(soundfile.read("out.wav")[0], cancel(*call, RATE), atol=1e-7)


def test_columns_of_a_table(cli):
    sources = np.random.default_rng(0).normal(size=(2000, 2))
    table = np.column_stack([sources @ [1, 2] + np.sin(np.arange(2000)), sources])
    np.savetxt("leads.csv", table, delimiter=",", header="belly,left,right", comments="")
    options = ["--column", "Belly", "--reference-columns", "left,3", "--sample-rate", 250]
    assert cli("cancel", "leads.csv", *options, "-o", "out.csv").code == 0
    assert Path("out.csv").read_text().startswith("belly,left,right\n")
    written = np.loadtxt("out.csv", skiprows=1, delimiter=",")
    assert_allclose(written, np.column_stack([cancel(table[:, 0], sources, 250), sources]), atol=1e-9)


def humming(samples, rate, mains=60, channels=1):
    noise = np.random.default_rng(0).normal(0, 0.02, (samples, channels))
    return (noise + 0.3 * np.sin(2 * np.pi * mains * np.arange(samples) / rate)[:, None]).squeeze()


def test_the_heights_of_the_lines_are_printed(cli):
    np.save("in.npy", signal := humming(20_000, 500, channels=3))
    result = cli("cancel", "in.npy", "--hum", "auto", "--sample-rate", 500, "-o", "out.npy", "--report", "r.html")
    assert_allclose(cleaned := np.load("out.npy"), remove_hum(signal, 500), atol=1e-12)
    frequency, powers = welch(np.array([signal, cleaned]), 500, nperseg=4000, axis=1)
    distance, powers = abs(frequency - 60), powers.mean(axis=2)
    heights = powers[:, distance < 0.26].max(axis=1) / np.median(powers[0, (distance >= 2) & (distance <= 4)])
    printed = re.findall(r"60 Hz: +(\S+) dB before, +(\S+) dB after", result.out)
    assert_allclose(np.array(printed, float), [10 * np.log10(heights)], atol=0.06)
    assert "Hum at 60 Hz" in result.out and "{} → {} dB".format(*printed[0]) in Path("r.html").read_text()


@pytest.mark.parametrize(("mains", "message"), [(60, "hum is at 60 Hz, not 50 Hz"), (0, "No hum was found at 50 Hz")])
def test_hum_that_is_elsewhere_or_absent_is_said_to_be(cli, mains, message):
    np.savetxt("in.csv", humming(1500, 500, mains), header="lead", comments="")
    result = cli("cancel", "in.csv", "--hum", 50, "--sample-rate", 500, "-o", "out.csv")
    assert (result.code, result.out) == (0, "") and message in result.err and ("--hum 60" in result.err) == bool(mains)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("time", "{:.3f}".format),
        ("Time (ms)", lambda time: f"{5000 + 1000 * time:.0f}"),
        ("Zeit", "{:.6f}".format),
        ("timestamp", lambda time: f"{1.7e9 + time:.4f}"),
        ("when", lambda time: f"2024-05-01 12:00:{time:06.3f}"),
        ("clock", lambda time: f"12:00:{time:09.6f}"),
        ("Elapsed time", lambda time: f"{(time + 55) // 60:.0f}:{(time + 55) % 60:06.3f}"),
    ],
)
def test_a_time_column_gives_the_rate_and_is_kept_with_the_other_columns(cli, name, write):
    signal, times = humming(3600, 360, channels=2), [write(row / 360) for row in range(3600)]
    events = ["beat, early", "=1+1", "", "007"] * 900
    pd.DataFrame(
        {name: times, "I": signal[:, 0], "event": [f"{e}x" * bool(e) for e in events], "II": signal[:, 1]}
    ).to_csv("in.csv", index=False)
    result = cli("cancel", "in.csv", "--hum", "auto", "-o", "out.csv")
    assert result.err == f"The sample rate is 360 Hz, from column '{name}'.\n"
    written = pd.read_csv("out.csv", dtype={name: str}, keep_default_na=False)
    assert list(written) == [name, "I", "event", "II"] and list(written[name]) == times
    assert list(written["event"][-4:]) == ["beat, earlyx", "'=1+1x", "", "007x"]
    assert_allclose(written[["I", "II"]], remove_hum(signal, 360), atol=1e-9)


@pytest.mark.parametrize(("units", "step"), [("s,mV", 0.002), ("ms,µV", 2), ("(ms),(mV)", 2), ("-,-", 0.002)])
def test_a_row_of_units_is_passed_over_and_gives_the_unit_of_time(cli, small_chunks, units, step):
    signal = humming(3000, 500).ravel()
    rows = [f"{row * step:.3f},{value!r}" for row, value in enumerate(signal.tolist())]
    Path("in.csv").write_text("\n".join(["time,lead", units, *rows]), "utf-8")
    result = cli("cancel", "in.csv", "--hum", "auto", "-o", "out.csv")
    assert "500 Hz" in result.err and "passed over line 2 (units" in result.err
    assert_allclose(pd.read_csv("out.csv"), np.c_[np.arange(3000) * step, remove_hum(signal, 500)], atol=1e-9)
    rows[2000] = f"{2000 * step:.3f},-"
    Path("in.csv").write_text("\n".join(["time,lead", units, *rows]), "utf-8")
    error = cli("cancel", "in.csv", "--hum", "auto", "-o", "out.csv").err
    assert re.search("(line 2003|sample 2001), column 'lead': the value is missing", error)


def test_kept_columns_stay_in_step_across_chunks_and_lose_their_decimal_commas(cli, small_chunks):
    table = pd.DataFrame({"t": np.arange(5000) / 125, "lead": humming(5000, 125, 50), "other": np.arange(5000) / 8})
    table.to_csv("in.csv", index=False, sep=";", decimal=",")
    assert cli("cancel", "in.csv", "--hum", 50, "--column", "lead", "-o", "out.csv").code == 0
    assert_allclose(pd.read_csv("out.csv"), table.assign(lead=remove_hum(table["lead"], 125)), atol=1e-9)


@pytest.mark.parametrize(
    ("times", "message"),
    [(np.delete(np.arange(1010), range(500, 510)) / 500, "not evenly spaced"), (2 * np.arange(1000), "its unit")],
)
def test_a_doubtful_time_column_gives_no_rate(cli, times, message):
    pd.DataFrame({"time": times, "lead": humming(1000, 500)}).to_csv("in.csv", index=False)
    assert message in cli("cancel", "in.csv", "--hum", 60, "-o", "out.csv").err
    assert cli("cancel", "in.csv", "--hum", 60, "--sample-rate", 500, "-o", "out.csv").code == 0


@pytest.mark.parametrize(
    ("suffix", "kind"), [("mp3", "MP3"), ("ogg", "OGG"), ("opus", "OGG"), ("aif", "AIFF"), ("caf", "CAF")]
)
def test_other_audio_formats_are_written_and_read(cli, suffix, kind):
    tone = 0.3 * np.sin(2 * np.pi * 1234 * np.arange(80_000) / 16_000)
    soundfile.write("in.wav", tone + humming(80_000, 16_000), 16_000)
    assert cli("cancel", "in.wav", "--hum", 60, "-o", f"größe.{suffix}").code == 0
    assert soundfile.info(f"größe.{suffix}").format == kind
    assert cli("cancel", f"größe.{suffix}", "--hum", 60, "-o", "out.npy").code == 0
    assert decibels(tone, np.load("out.npy") - tone) > 15


def test_a_flac_of_unknown_length_is_read_whole(cli):
    soundfile.write("in.flac", humming(70_000, 1000), 1000)
    expected, data = remove_hum(soundfile.read("in.flac")[0], 1000), bytearray(Path("in.flac").read_bytes())
    data[21] &= 0xF0
    data[22:26] = bytes(4)  # the rest of STREAMINFO's count of samples
    Path("in.flac").write_bytes(data)
    assert cli("cancel", "in.flac", "--hum", 60, "-o", "out.npy").code == 0
    assert_allclose(np.load("out.npy"), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("output", "message"),
    [("o.flac", "FLAC cannot hold 9 channels"), ("o.mp3", "MP3 cannot"), ("o.m4a", "m4a"), ("o.xlsx", "xlsx")],
)
def test_an_impossible_output_is_refused_before_the_work(cli, output, message):
    soundfile.write("in.wav", np.full((100, 9), np.nan), 1000, "FLOAT")  # the work would stop at the first sample
    assert message in cli("cancel", "in.wav", "--hum", 60, "-o", output).err
    assert not Path(output).exists()


def test_a_peak_is_turned_down_aloud_instead_of_clipped(cli):
    signal = 0.4 * np.sin(2 * np.pi * 50 * np.arange(4000) / 1000)
    signal[2015] = 0.99
    soundfile.write("in.wav", signal, 1000)
    result = cli("cancel", "in.wav", "--hum", 50, "-o", "out.wav")
    expected = remove_hum(signal, 1000)
    assert expected.max() > 1.2 and "would have clipped" in result.err
    assert_allclose(soundfile.read("out.wav")[0], expected / expected.max(), atol=2e-4)


def test_memory_does_not_grow_with_length(cli):
    peaks = []
    for seconds in (10, 300, 1200):
        soundfile.write("in.wav", np.random.default_rng(0).normal(0, 0.1, 500 * seconds), 500)
        soundfile.write("far.wav", np.zeros(500 * seconds), 500)
        tracemalloc.start()
        result = cli("cancel", "in.wav", "--reference", "far.wav", "-o", "out.wav")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert "Nothing was cancelled" in result.err
    assert peaks[2] < 1.2 * peaks[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("mic.wav --reference fast.wav", "32,000 samples and the reference 16,000"),
        ("mic.wav --hum 50 --sample-rate 100", "sample rates differ"),
        ("mic.wav", "either"),
        ("mic.wav --reference far.wav --hum 50", "either"),
        ("mic.wav --reference-columns 1", "--column"),
        ("mic.wav --hum 50 --column 2", "channels 1 to 1"),
        ("absent.wav --hum 50", "absent.wav: No such file"),
        ("text.wav --hum 50", "Cannot read text.wav as audio"),
        ("nan.wav --hum 50", "nan.wav is nan at sample 2"),
        ("unfinished.wav --hum 50", "header of unfinished.wav gives a length of 0"),
        ("text.npy --hum 50", "Cannot read text.npy"),
        ("mic.wav --hum fifty", "nor 'auto'"),
        ("empty.wav --hum 50", "no samples"),
        ("header.csv --hum 50", "header.csv has no rows of data"),
        ("table.csv --hum 50 --column a", "--sample-rate"),
        ("table.csv --hum 50 --sample-rate 500", "--column"),
        ("mic.wav --reference out.wav", "also an input"),
    ],
)
def test_bad_input_gives_one_message_and_keeps_the_old_output(cli, call, arguments, message):
    soundfile.write("fast.wav", call[1], 2 * RATE)
    soundfile.write("nan.wav", [0, 0, np.nan], RATE, "FLOAT")
    soundfile.write("empty.wav", [], RATE)
    Path("unfinished.wav").write_bytes(Path("empty.wav").read_bytes() + Path("mic.wav").read_bytes()[44:])
    for name in ("text.wav", "text.npy", "table.csv", "out.wav"):
        Path(name).write_text("a,b\n1,2\n3,4\n")
    Path("header.csv").write_text("time,lead\n")
    files = set(Path().iterdir())
    result = cli("cancel", *arguments.split(), "-o", "out.wav")
    assert result.code and message in result.err and result.err.count("\n") == 1
    assert Path("out.wav").read_text().startswith("a,b") and set(Path().iterdir()) == files
