"""Work out which bytes of a text each token covers, and what became of the other bytes.

The libraries' offsets cannot serve: some are trimmed, shifted or in code points, and some libraries
give none. So every backend computes a `TokenSpans` (see `model/spans.py`), by the first of these
methods that fits:

1. The tokens' bytes add up to the text, as a byte-level model's mostly do. Then they lie end to
   end: `model.spans.end_to_end`.
2. The normalizer and the pre-tokens can be watched, as for a `tokenizer.json` or SentencePiece.
   a. An `Alignment` (`alignment.py`) records which characters of the text became which of the
      normalized text. SentencePiece reports that. Otherwise `tracing.py` finds it, as it does for
      tokviz's preprocessing.
   b. The tokens get spans in the normalized text. A pre-token's tokens lie end to end if they add
      up to it. If not, `word_spans.py` matches them one by one, around what is unknown or dropped.
   c. `Alignment.project` carries the spans back to the text.
   `formats/huggingface/spans.py` shows the three steps together. For a long text,
   `repeated_words.py` lets them run on each distinct word only once.
3. Only the ids are known, as for tiktoken or another program. `from_ids.py` aligns what the tokens
   spell with the text, by edit distance. It suits any backend, so a new format can start with it.

`decoded.py` serves the other direction, where the user gives ids: it finds each token in the text
that they decode to.

Spans count UTF-8 bytes. Only an `Alignment` and its edits count characters.
"""
