"""The mathematics. Knows no files, no scikit-learn and no terminal."""
