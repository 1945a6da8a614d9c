"""All Numba code. Import these modules late: loading Numba takes longer than a small fit."""
