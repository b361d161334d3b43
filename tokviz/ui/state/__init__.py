"""All that the app remembers. Nothing here imports Streamlit, so tests can drive it directly.

- `state` is what one browser tab shows, `actions` are the only ways to change it, and `store`
  applies them one at a time.
- `jobs` runs slow work in the background, and keeps each result under its inputs.
- `tab` joins a store to its results, and `visitors` finds the tab for a page that connects. A
  `visitor` has one of the `roles`, and what one browser's tabs share: the `tokenizer_list`, the
  `open_tokenizers`, `uploads`, `corpora` and `training` runs.
- `workspace` is the format of links and workspace files, and `sharing` converts a state to and
  from it.
- `protocol` reads the browser's messages, and `updates` writes the server's. `tokenizing` and
  `exports` make the token view's data and the downloads.
- `dropping` opens whatever is dropped, pasted or typed, as the kind that `recognizing` tells.
  `receiving` chooses the files to take.
"""
