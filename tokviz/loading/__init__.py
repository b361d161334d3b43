"""Turn a tokenizer's name into a tokenizer. `loader.load_tokenizers` is the one way in.

    a name            such as "openai-community/gpt2"; `objects.py` takes a library's object
    TokenizerSpec     where it is and how to open it (`names.locate`, and `adapters.py` for a LoRA)
    TokenizerHandle   opened, and cheap to send to a worker (`handle.open_spec`)
    Tokenizer         the public class around a handle (`tokenizer.py`)

The command line and the app keep the native library in worker processes (`isolation.py`). The
Python API runs it in the caller's.
"""
