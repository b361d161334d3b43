"""Small byte-level BPEs, as a `tokenizer.json` and as ranks."""

import base64
import json
from typing import NamedTuple

import tiktoken
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from tokviz.formats.patterns import PATTERNS
from tokviz.model.byte_alphabet import spell_bytes

END = "<|end|>"


class Vocabulary(NamedTuple):
    """All 256 bytes, then `pieces`. Those and the merges are written as the text they stand for."""

    pieces: list[str]
    merges: list[tuple[str, str]]

    @property
    def ranks(self):
        spellings = [*(bytes([byte]) for byte in range(256)), *map(str.encode, self.pieces)]
        return {data: rank for rank, data in enumerate(spellings)}

    def tokenizer(self, **options):
        """Return it in the tokenizers library, with `END` as its last token."""
        ids = {spell_bytes(data): rank for data, rank in self.ranks.items()}
        merges = [tuple(spell_bytes(part.encode()) for part in pair) for pair in self.merges]
        tokenizer = Tokenizer(models.BPE(ids, merges, **options))
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        tokenizer.add_special_tokens([END])
        return tokenizer

    def encoding(self):
        """Return it in tiktoken."""
        specials = {END: len(self.ranks)}
        return tiktoken.Encoding(
            "small", pat_str=PATTERNS["gpt2"], mergeable_ranks=self.ranks, special_tokens=specials
        )


ENGLISH = Vocabulary(
    [" t", "he", " the", "in", " a", "ing", "re", "er", " 1", "12", "xyz"],
    [
        *[(" ", "t"), ("h", "e"), (" t", "he"), ("i", "n"), (" ", "a"), ("in", "g")],
        *[("r", "e"), ("e", "r"), (" ", "1"), ("1", "2")],
    ],
)
"""No merge makes its last piece, which only a whole pre-token can give."""


def random_vocabulary(random, letters):
    """Return a few merges over these letters. A piece can have several, or none."""
    pieces, merges = [], []
    for _ in range(random.randint(2, 9)):
        pair = tuple(random.choices([*letters, *pieces], k=2))
        if len(piece := "".join(pair)) <= 6 and pair not in merges:
            merges.append(pair)
            pieces += [piece] * (piece not in pieces)
    for table in (pieces, merges):
        if random.random() < 0.2:
            table.insert(random.randrange(len(table)), table.pop())
    if random.random() < 0.1:
        merges.pop(random.randrange(len(merges)))
    return Vocabulary(pieces, merges)


def write_ranks(folder, ranks, specials, pattern=PATTERNS["gpt2"]):
    """Write a rank file, and the config file that states its pattern and its specials."""
    folder.mkdir()
    lines = (base64.b64encode(data) + b" %d\n" % rank for data, rank in ranks.items())
    (folder / "small.tiktoken").write_bytes(b"".join(lines))
    added = {id: {"content": content, "special": True} for content, id in specials.items()}
    config = {"pat_str": pattern, "added_tokens_decoder": added}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder / "small.tiktoken"
