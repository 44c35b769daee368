"""Stored parameters: the file format, ONNX networks, and the files that come with avbio."""
