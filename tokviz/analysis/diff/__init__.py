"""Find where two tokenizers differ, and why.

A *change* is a difference between their definitions, such as a lost merge. A *probe* is a text
made to bring a difference out. A *cause* is a change, or failing that a *symptom*, on account of
which some text differs. Its *witness* is a minimal such text. An *engine* is a tokenizer that is
another program, and shows only its ids.

From two tokenizers to a verdict, starting at `diffing.diff`:

1. `pair` sets the two side by side. `vocabularies` matches their pieces, and `changes` lists what
   differs between the definitions. If that list is complete and empty, the verdict is `identical`.
   Across formats, `proof` can come to the same verdict for byte-level BPE. `conversion`
   lists the changes between a GGUF file and its original.
2. `search` drives steps 3 to 7, once for each aspect that is compared: the final ids, the pieces
   and the decoded text.
3. `probes` makes texts: first from the changes themselves, then general ones.
4. `outputs` runs them through both tokenizers, which shows the texts that differ.
5. `ablation` finds the change behind such a text. It has `patching` apply one change at a time to
   the old tokenizer, and sees which gives the new one's output.
6. `symptoms` takes the texts that no change explains, as happens across formats. It watches both
   pipelines, and names the first stage at which they part.
7. `shrinking` cuts each cause's text down to a witness. Steps 5 and 6 both yield `causes`.
8. `report` makes the `result.Diff`. The verdict is `different` if there is a cause, and otherwise
   `no_difference_found`, which proves nothing.

With a corpus, `corpus_comparison` takes the place of step 3. It attributes every document that
differs to its causes, `tally` counts them, and the search runs on the shortest of them.

`folder` then adds what the config files and the chat templates change, and `growth` says whether
the old ids are kept.

`snapshots` does the same where only a record of the old tokenizer is left. Two modules stand
apart, and compare tokenizations of one given text: `disagreements` and `pasted_ids`.
"""
