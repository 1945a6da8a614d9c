"""Files and data frames to blocks of numbers."""
