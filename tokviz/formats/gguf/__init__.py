"""The vocabulary in a GGUF file, run as llama.cpp runs it."""
