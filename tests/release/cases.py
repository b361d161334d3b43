"""What is recorded of a release: commands and Python expressions, and how each is run."""

import io
import json
import shlex
import sys
from contextlib import redirect_stderr, redirect_stdout
from html.parser import HTMLParser
from pathlib import Path

import tokviz
from tests.release.inputs import ROOT, TEXT
from tokviz.cli.main import main

RECORDING = Path(__file__).with_name("f343f86.jsonl")
SENTENCES = {"summary", "effect", "message", "consequence", "remedy", "why", "notices"}
"""The JSON fields that are for people. Each must stay and keep its type, but may be reworded."""

FORMATS = ["bytes", "demo:unigram", "demo:bpe", "demo:char", "demo:codepoint", "demo:small-bpe"]
FORMATS += ["spm/sp.model", "merges", "wordpiece", "ctc", "byt5", "ranks", "tekken", "two"]
FORMATS += [f"{kind}.gguf" for kind in ("bpe", "sentencepiece", "unigram", "wordpiece")]
EDITS = ["same", "role", "lowercase", "no-template", "decoder", "dropout", "rstrip", "truncated"]
EDITS += ["fewer-merges", "reordered", "swapped", "two-changes"]

SNAPSHOTS = {"chat": "demo:chat", "unigram": "demo:unigram", "char": "demo:char"}
"""The files in `stored`, and the tokenizer of which the release wrote each."""

COMMANDS = [
    *(f"show {name} --file text.txt --json" for name in FORMATS),
    *(f"show {name} --text 'the cats' --explain --json" for name in FORMATS),
    *(f"show trained-v1/{name} --text 'the é' --json" for name in ("bpe", "unigram", "char")),
    "show trained-v1/codepoint --text 'the é' --json",
    "show demo:unigram demo:small-bpe --file text.txt --html out.html",
    "show demo:bpe demo:unigram wordpiece --text 'The cats' --explain",
    "show demo:unigram --text 'A, b' --bos --eos --preprocess match-nopunct --max-len 3 --json",
    "show demo:chat --text a --no-specials --json",
    f"show demo:yaml --text {'a' * 256} --role value --json",
    "show demo:bpe bytes --ids '[104, 195, 33]' --json",
    "show demo:bpe --ids '104 195' --html out.html",
    "show wordpiece --text Naïve --assume strip_accents=no --assume Lowercase=YES --json",
    "show ranks --text '12345<|end|>' --assume pattern=qwen2 "
    """--assume 'specials={"<|end|>": 300}' --json""",
    "show 'exec:{python} bytes.py' --vocabulary bytes --text é --json",
    "show bytes 'exec:{python} shifted.py' --text ab --json",
    "show bytes --file text.txt --encoding latin-1 --max-len 4 --json",
    *(f"show {name} --text a" for name in ("lfs", "cut", "alone", "empty", "nowhere", "demo:x")),
    "show bytes --text a --assume lowercase=no",
    "show bytes --text a --vocabulary bytes",
    "show bytes --ids 256",
    "show bytes --text a --bos",
    *(f"diff demo:chat {name} --json" for name in EDITS),
    *(f"diff demo:chat {name} --corpus lines.txt --json" for name in EDITS),
    "diff demo:bpe demo:regressed --json",
    "diff demo:bpe demo:regressed --corpus lines.txt parallel --html out.html",
    "diff demo:bpe demo:regressed --corpus rows.jsonl --field body --group-by lang --json",
    "diff demo:bpe demo:regressed --text cat --html out.html",
    "diff demo:bpe demo:unigram --json",
    "diff demo:yaml merges --json",
    "diff ranks tekken --text 'the 12345' --json",
    "diff sentencepiece.gguf unigram.gguf --text 'a b<x>' --json",
    "diff bytes 'exec:{python} shifted.py' --text ab --json",
    *(
        f"snapshot {name} --corpus lines.txt --out out.snapshot"
        for name in [*SNAPSHOTS.values(), "bytes"]
    ),
    *(f"check {name} stored/{file}.snapshot --json" for file, name in SNAPSHOTS.items()),
    *(f"check {name} stored/chat.snapshot --json" for name in EDITS),
    "check role stored/chat.snapshot --allow-unexercised",
    "check two-changes stored/chat.snapshot --html out.html",
    "check demo:bpe stored/unigram.snapshot --json",
    "check bytes lines.txt",
    *(f"lint {name} --json" for name in [*FORMATS, "truncated", "dropout", "decoder"]),
    "lint demo:chat --html out.html",
    "stats demo:bpe demo:unigram demo:char --corpus parallel --json",
    "stats demo:bpe demo:pa --corpus parallel --reference hin_Deva --csv out.csv --html out.html",
    "stats bytes --corpus rows.csv --group-by lang --csv out.csv",
    "stats bytes --corpus lines.txt --via 'exec:{python} bytes.py' --json",
    "stats bytes --corpus rows.jsonl",
    "train char --corpus lines.txt --special '<|end|>' --out out",
    "train codepoint --corpus lines.txt --vocab-size 9 --out out",
    "train bpe --corpus lines.txt --vocab-size 262 --condition starved --out out",
    "train unigram --corpus lines.txt --vocab-size 9000 --out out",
    "train pa --corpus lines.txt --vocab-size 300 --out out",
]

EXPRESSIONS = [
    "[callable(getattr(tokviz, name)) for name in ('diff', 'lint', 'load', 'show', 'stats')]",
    "[(t := load('demo:unigram')).name, t.vocab_size]",
    "load('demo:unigram').encode(TEXT, bos=True, eos=True)",
    "load('demo:chat').encode('a', False, False, False)",
    "load(Path('merges')).encode_batch(['a', TEXT, ''], specials=False)",
    "load('demo:unigram').decode(iter([1, 300, 301, 2]))",
    "[(t := load('demo:bpe')).piece(230), t.piece_bytes(230), t.is_byte_piece(230)]",
    "load('wordpiece', assume={'strip-accents': 'no'}).encode('Naïve')",
    "load('wordpiece', assume={'lowercase': False}).encode('The')",
    "load(f'exec:{python} bytes.py', vocabulary='bytes').inspect('é').to_dict()",
    "[(r := load('demo:small-bpe').inspect('caXt', max_len=9, preprocess=None)).text, r.ids, "
    "r.name, r.format, r.vocab_size, r.losses, r.decoded, r.round_trip, r.notices, "
    "[(t.id, t.piece, t.bytes, t.start, t.end, t.kind, t.byte_piece, t.partial, t.inserted) "
    "for t in r.tokens], [(loss.kind, loss.start, loss.end) for loss in r.losses]]",
    "load('demo:yaml').inspect('a' * 70, role='value').losses",
    "len(load('bytes').inspect('a\\ud800').notices)",
    "load('bytes').inspect_ids([104, 195]).to_frame()",
    "[r.ids for r in tokviz.show('demo:bpe', load('bytes'), text='é', max_len=1).results]",
    "tokviz.show(['bytes', 'bytes'], text='é').to_frame()",
    "tokviz.show('bytes', ids=[104]).to_dict()",
    "tokviz.show('bytes', f'exec:{python} shifted.py', text='a').to_dict()",
    "bool(page_text(tokviz.show('wordpiece', text='<b>').to_html()))",
    "tokviz.show('bytes', text='a')._repr_html_()[:7]",
    "[(d := tokviz.diff('demo:bpe', 'demo:regressed', text=' the')).verdict, d.documents, "
    "[(c.stage, bool(c.summary), c.witness, c.old_ids, c.new_ids, c.documents) for c in d.causes], "
    "d.to_dict(), d.to_frame(), bool(page_text(d.to_html()))]",
    "tokviz.diff(load('demo:chat'), 'rstrip', corpus=['rows.jsonl'], field='body', "
    "group_by='lang', encoding='utf-8').to_dict()",
    "[(r := tokviz.lint('demo:char', weights=None)).to_dict(), r.to_frame(), "
    "[(f.code, f.severity, f.example) for f in r.findings], bool(page_text(r.to_html()))]",
    "[(s := tokviz.stats('bytes', corpus='parallel', reference='hin_Deva')).rows, s.tokenizers, "
    "s.to_dict(), s.to_frame(), bool(page_text(s.to_html()))]",
    "tokviz.stats('bytes', corpus='lines.txt').rows",
    "load('nowhere')",
    "load('bytes', vocabulary='bytes')",
    "load('bytes', assume={'pattern': 'gpt2'})",
    "load('bytes').decode([[1]])",
    "load('bytes').encode_batch('a')",
    "tokviz.show('bytes')",
    "tokviz.show(text='a')",
    "tokviz.diff('bytes', 'bytes', text='a', corpus='lines.txt')",
]


def run_command(command):
    """Run a command in the current directory. Return its status, JSON and written files."""
    out = io.StringIO()
    with redirect_stdout(out), redirect_stderr(io.StringIO()):
        status = main([w.replace("{python}", python()) for w in shlex.split(command)])
    outcome = {"status": status}
    if "--json" in command:
        outcome["stdout"] = without_wording(json.loads(portable(out.getvalue())))
    for path in sorted([*Path().glob("out.*"), *Path().glob("out/*")]):
        text = portable(path.read_bytes().decode())
        is_page = path.suffix == ".html"
        outcome[path.as_posix()] = bool(page_text(text)) if is_page else text.splitlines()
        path.unlink()
    return outcome


def evaluate(expression):
    """Return an expression's value as JSON, or the built-in class of what it raises."""
    names = {"tokviz": tokviz, "load": tokviz.load, "Path": Path, "TEXT": TEXT}
    try:
        value = eval(expression, names | {"page_text": page_text, "python": python()})
    except (TypeError, ValueError) as error:
        value = {"raises": "TypeError" if isinstance(error, TypeError) else "ValueError"}
    as_json = portable(json.dumps(value, default=plain, ensure_ascii=False))
    return without_wording(json.loads(as_json))


def without_wording(value):
    """Replace each field in `SENTENCES` by the name of its type."""
    if isinstance(value, list):
        return [*map(without_wording, value)]
    if isinstance(value, dict):
        return {
            key: type(part).__name__ if key in SENTENCES else without_wording(part)
            for key, part in value.items()
        }
    return value


def recorded():
    """Return what each case gave in the release."""
    lines = RECORDING.read_text(encoding="utf-8").split("\n")[:-1]
    return {row["case"]: row["gives"] for row in map(json.loads, lines)}


def plain(value):
    if isinstance(value, bytes):
        return value.hex()
    return json.loads(value.to_json(orient="records"))


def python():
    return shlex.quote(sys.executable)


def portable(text):
    """Without the paths that depend on where the tests run."""
    text = text.replace(python(), "python").replace(
        f"exec:{Path(sys.executable).name}", "exec:python"
    )
    return text.replace(str(Path.cwd()), ".").replace(str(ROOT), "ROOT")


def page_text(page):
    """The texts that an HTML page shows, in order."""
    texts, tags = [], [""]
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.handle_data = lambda text: texts.append("" if tags[-1] in ("style", "script") else text)
    parser.feed(page)
    return [" ".join(text.split()) for text in texts if text.strip()]
