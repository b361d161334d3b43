"""The files of single projects, such as minbpe, each with a slow and obvious encoder."""

import gzip
import html
import re
import struct
from collections import Counter
from functools import cache, partial
from itertools import islice, pairwise, product

import ftfy
import regex

from tests.contract import TRAPS
from tests.formats.bare_cases import rank_lines

QUICK = ["minbpe", "minbpe-basic", "llama2.c", "rwkv", "smiles"]
NAMES = [*QUICK, "clip-merges", "whisper-ranks"]

TEXT = "the cat and the other cat sat on the mat, aaaa  abab. " * 3 + "é中 it's 2024 " * 2
BYTES = [bytes([byte]) for byte in range(256)]
PATTERN = r"'s| ?\p{L}+|\p{N}{1,3}+|\s+|[^\s\p{L}\p{N}!]+"  # It leaves out "!".
SPECIALS = {"<s>": 400, "<s>a": 401, "<|endoftext|>": 500}
ATOMS = ["C", "c", "Cl", "O", "(", ")", "=", "1", "2", ">>", "[C@H]", "[nH]", "b", "%10"]
SMILES_PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *ATOMS]
CLIP_FILE = "bpe_simple_vocab_16e6.txt.gz"
CLIP_ENDS = ["<|startoftext|>", "<|endoftext|>"]


def joined(parts, pair):
    """Join each occurrence of the pair, from left to right."""
    result, rest = [], list(parts)
    while rest:
        size = 2 if tuple(rest[:2]) == pair else 1
        result.append(rest[0] + rest[1] if size == 2 else rest[0])
        del rest[:size]
    return result


def trained(words, count):
    """Return the merges that plain BPE learns from words, each a list of parts."""
    merges = []
    while len(merges) < count and (pairs := Counter(p for w in words for p in pairwise(w))):
        merges.append(max(pairs, key=pairs.get))
        words = [joined(word, merges[-1]) for word in words]
    return merges


def by_rank(parts, ranks):
    while pairs := [pair for pair in pairwise(parts) if pair in ranks]:
        parts = joined(parts, min(pairs, key=ranks.get))
    return parts


def cut_at(specials, text):
    """Cut a text into plain stretches and special tokens, by turns."""
    return re.split(f"({'|'.join(map(re.escape, specials))})", text)


def byte_parts(text):
    return [BYTES[byte] for byte in text.encode()]


def minbpe(pattern=PATTERN, specials=SPECIALS, text=TEXT, count=40):
    """Return a model's content, and its encoder."""

    def words(text):
        return [*map(byte_parts, regex.findall(pattern, text) if pattern else [text])]

    merges = trained(words(text), count)
    pieces = [*BYTES, *map(b"".join, merges)]
    ranks = {pair: rank for rank, pair in enumerate(merges)}
    lines = ["minbpe v1", pattern, len(specials), *(f"{s} {id}" for s, id in specials.items())]
    lines += [f"{pieces.index(left)} {pieces.index(right)}" for left, right in merges]

    def encode(text, _=False):
        ids = []
        for place, part in enumerate(cut_at(specials, text) if pattern and specials else [text]):
            plain = [pieces.index(p) for word in words(part) for p in by_rank(word, ranks)]
            ids += [specials[part]] if place % 2 else plain
        return ids

    return "".join(f"{line}\n" for line in lines).encode(), encode


def llama2c_scores():
    pieces = [*map("".join, trained([[*word] for word in re.findall(" ?[^ ]+", TEXT)], 30))]
    scores = {piece: -(rank // 3) for rank, piece in enumerate(pieces)}  # With ties.
    return scores | {"  ": -1e9, "bX": 0} | dict.fromkeys(sorted(set(TEXT)), -99)


def llama2c(scores=None):
    """Return a tokenizer.bin's content, and its encoder."""
    scores = scores or llama2c_scores()
    pieces = ["<unk>", "\n<s>\n", "\n</s>\n", *(f"<0x{byte:02X}>" for byte in range(256)), *scores]
    data = struct.pack("<I", max(len(piece.encode()) for piece in pieces))
    data += b"".join(
        struct.pack("<fI", scores.get(piece, 0), len(piece.encode())) + piece.encode()
        for piece in pieces
    )
    ids = {piece: id for id, piece in enumerate(pieces)}

    def encode(text, specials=False):
        text, parts = text.split("\0")[0], [pieces[1]] * specials
        for character in text and " " + text:
            fallback = [pieces[3 + byte] for byte in character.encode()]
            parts += [character] if character in ids else fallback
        while options := [
            (-scores.get(a + b, 0), at) for at, (a, b) in enumerate(pairwise(parts)) if a + b in ids
        ]:
            at = min(options)[1]
            parts[at : at + 2] = [parts[at] + parts[at + 1]]
        return [ids[part] for part in parts]

    return data, encode


def rwkv(extra=(*TRAPS, "the cat sat", "\\'\"", b"\xe4\xb8", b"\xf0\x9f")):
    """Return a vocabulary's content, and its encoder."""
    pieces = [*dict.fromkeys([*BYTES, *(p if isinstance(p, bytes) else p.encode() for p in extra)])]

    def literal(piece):
        text = piece.decode(errors="ignore")
        return repr(text if text.encode() == piece else piece)

    def encode(text, _=False):
        data, ids = text.encode(), []
        while data:
            piece = max(filter(data.startswith, pieces), key=len)
            ids.append(pieces.index(piece) + 1)
            data = data[len(piece) :]
        return ids

    lines = (f"{id} {literal(piece)} {len(piece)}\n" for id, piece in enumerate(pieces, 1))
    return "".join(lines).encode(), encode


def smiles_atoms(text):
    """Cut a SMILES string by hand, and skip what is no part of one."""
    while text:
        inner, bracket, _ = text[1:].partition("]")
        ring = re.match(r"%(\([0-9]{3}\)|[0-9]{2})", text)
        if text[0] == "[" and inner and bracket:
            atom = f"[{inner}]"
        elif ring or text[:2] in ("Br", "Cl", ">>"):
            atom = ring[0] if ring else text[:2]
        else:
            atom = text[0] if text[0] in "BCNOSPFIbcnosp|().=#-+\\/:~@?>*$0123456789" else ""
        yield from filter(None, [atom])
        text = text[len(atom) or 1 :]


def smiles():
    """Return a vocab.txt's content, and its encoder."""
    ids = {piece: id for id, piece in enumerate(SMILES_PIECES)}

    def encode(text, specials=False):
        parts = cut_at(SMILES_PIECES[:5], text)
        found = [ids.get(atom, 1) for part in parts for atom in smiles_atoms(part)]
        return [2, *found, 3] if specials else found

    return "".join(f"{piece}\n" for piece in ids).encode(), encode


def clip_cleaned(text):
    """Clean a text in the steps of CLIP's own code."""
    text = html.unescape(html.unescape(ftfy.fix_text(text))).strip()
    return regex.sub(r"\s+", " ", text).strip().lower()


@cache
def clip():
    """Return the unpacked content of a file with as many merges as CLIP's, and its encoder."""
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    letters = {byte: chr(byte) for byte in visible}
    letters |= {byte: chr(256 + n) for n, byte in enumerate(sorted({*range(256)} - {*visible}))}

    def parts(word):
        spelled = [letters[byte] for byte in word.encode()]
        return [*spelled[:-1], spelled[-1] + "</w>"]

    learned = trained([*map(parts, TEXT.split())], 30)
    merges = [*islice(dict.fromkeys([*learned, *product(letters.values(), repeat=2)]), 48_900)]
    pieces = [*letters.values(), *(letter + "</w>" for letter in letters.values())]
    pieces += [*map("".join, merges[:48_894]), *CLIP_ENDS]
    ids = {piece: id for id, piece in enumerate(pieces)}
    ranks = {pair: rank for rank, pair in enumerate(merges[:48_894])}
    kinds = [*map(re.escape, CLIP_ENDS), "'(?:[stmd]|re|ve|ll)", r"\pL+", r"\pN", r"[^\s\pL\pN]+"]

    def encode(text, specials=False):
        found = []
        for word in regex.findall("|".join(kinds), clip_cleaned(text), regex.IGNORECASE):
            found += [word] if word in CLIP_ENDS else by_rank(parts(word), ranks)
        return [ids[p] for p in ([CLIP_ENDS[0], *found, CLIP_ENDS[1]] if specials else found)]

    lines = ['"bpe_simple_vocab_16e6.txt#version: 0.2', *map(" ".join, merges)]
    return "".join(f"{line}\n" for line in lines).encode(), encode


def whisper():
    """Return a rank file of bytes alone, and its encoder for the specials that the traps hold."""
    specials = {"<|endoftext|>": 256, "<|0.00|>": 256 + 2 + 99 + 6}

    def encode(text, _=False):
        parts = cut_at(specials, text)
        return [id for p in parts for id in ([specials[p]] if p in specials else p.encode())]

    return rank_lines({byte: byte[0] for byte in BYTES}), encode


FILES = {
    "minbpe": ("toy.model", minbpe),
    "minbpe-basic": ("basic.model", partial(minbpe, "")),
    "llama2.c": ("tokenizer.bin", llama2c),
    "rwkv": ("rwkv_vocab_v20230424.txt", rwkv),
    "smiles": ("vocab.txt", smiles),
    "clip-merges": (CLIP_FILE, clip),
    "whisper-ranks": ("bytes.tiktoken", whisper),
}


def build(name, folder):
    """Write one of `NAMES` into the folder. Return its path, its assumptions and its encoder."""
    file_name, make = FILES[name]
    data, encode = make()
    (folder / file_name).write_bytes(gzip.compress(data) if file_name == CLIP_FILE else data)
    return folder / file_name, {"specials": "whisper"} if name == "whisper-ranks" else {}, encode
