"""Sound and face measurements: arrays in, arrays out."""
