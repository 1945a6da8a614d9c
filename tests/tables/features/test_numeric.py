"""Words among the numbers of a feature."""

import numpy as np
import pytest

from adaline import InputError, train_table

A, Y = np.random.default_rng(0).uniform(1, 9, (2, 400)).round(3)


def written(folder, words):
    """`words` has the rows in which each word stands for the number of column a."""
    cells = A.astype(object)
    for word, rows in words.items():
        cells[rows] = word
    (path := folder / "t.csv").write_text("a,y\n" + "".join(f"{a},{y}\n" for a, y in zip(cells, Y, strict=True)))
    return path


@pytest.mark.parametrize("word", ["At-Large", "<0.5"])
def test_a_word_never_becomes_data_and_the_message_names_the_ways_out(tmp_path, word):
    path = written(tmp_path, {word: [300, 350]})
    with pytest.raises(InputError, match=f"line 302, column 'a': '{word}'.*`na`.*`categorical`.*`drop`"):
        train_table(path)
    assert train_table(path, na=word).features == ["a", "a=(missing)"]


def test_the_missing_values_of_stata(tmp_path):
    assert train_table(written(tmp_path, {".a": [5], ".b": [9]})).features == ["a", "a=(missing)"]
