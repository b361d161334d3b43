"""What `interpreter.py` runs in another Python, which has transformers and need not have tokviz.

It reads a request on each line, as a list of a function's name and its arguments. It answers with
a list of the result and an error. It must run on any Python that transformers 4 does.
"""

import sys

if __name__ == "__main__" and sys.path[:1] == [""]:
    del sys.path[0]  # The current directory can be a model's, whose code is never run.

import json
import os
from typing import Any


class _Transformers:
    def version(self) -> Any:
        import transformers

        return transformers.__version__

    def load(self, folder: str) -> Any:
        from transformers import AutoTokenizer

        self.tokenizer: Any = AutoTokenizer.from_pretrained(
            folder, trust_remote_code=False, local_files_only=True
        )
        return type(self.tokenizer).__name__

    def vocabulary(self) -> Any:
        return self.tokenizer.get_vocab()

    def encode(self, texts: Any, specials: bool) -> Any:
        return self.tokenizer(texts, add_special_tokens=specials)["input_ids"]

    def spellings(self, ids: Any) -> Any:
        return self.tokenizer.convert_ids_to_tokens(ids)

    def decode(self, ids: Any) -> Any:
        return self.tokenizer.decode(ids)

    def prompt(self, messages: Any, options: Any) -> Any:
        apply = self.tokenizer.apply_chat_template
        ids = apply(messages, tokenize=True, return_dict=True, **options)["input_ids"]
        return apply(messages, tokenize=False, **options), ids


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Libraries print warnings.
    os.environ.update(TRANSFORMERS_VERBOSITY="error", HF_HUB_OFFLINE="1")
    program = _Transformers()
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        try:
            answer = json.dumps([getattr(program, name)(*arguments), ""])
        except BaseException as error:  # A Rust panic is no Exception.
            answer = json.dumps([None, f"{type(error).__name__}: {error}"])
        print(answer, file=answers, flush=True)


if __name__ == "__main__":
    _serve()
