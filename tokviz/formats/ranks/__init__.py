"""Byte-level BPEs that store a rank per piece and no merges, through tiktoken."""
