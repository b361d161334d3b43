"""What tokviz knows of each key of `tokenizer_config.json` and of the generation config."""

from typing import Any

from tokviz.formats.auto.rebuilding import CLEAN_UP_BPE

NO_EFFECT = {
    *("transformers_version", "name_or_path", "_name_or_path", "_commit_hash", "_from_auto"),
    *("backend", "is_local", "local_files_only", "files_loaded", "verbose", "use_fast"),
    *("vocab_file", "merges_file", "tokenizer_file", "full_tokenizer_file", "spm_file"),
    *("special_tokens_map_file", "revision", "cache_dir", "trust_remote_code"),
}
"""Keys that record where and how a tokenizer was loaded. transformers sets them anew each time."""

CERTAIN_EFFECTS = {
    "model_max_length": "Encoding with truncation on cuts a text at this many tokens.",
    "padding_side": "A padded batch gets its padding on this side.",
    "truncation_side": "Encoding with truncation on cuts a text on this side.",
    "auto_map": "It names code that replaces the tokenizer's class, which tokviz does not run.",
    "sanitize_control_tokens": "It decides whether a control token typed in a message is one.",
    "bos_token": "It starts a sequence, where a template or a trainer adds it.",
    "eos_token": "Trainers end a sequence with it, and servers stop on it.",
    "pad_token": "Batches are padded with it, and collators mask it.",
    "unk_token": "Text for which the vocabulary has no piece becomes this token.",
    "eos_token_id": "Generation stops on these ids.",
    "bos_token_id": "Generation without a prompt starts with this id.",
    "pad_token_id": "Generation fills finished sequences with this id.",
    "decoder_start_token_id": "The decoder starts with this id.",
    "forced_bos_token_id": "Generation writes this id first.",
    "forced_eos_token_id": "Generation writes this id last, when it reaches its length limit.",
    "forced_decoder_ids": "Generation writes these ids at these positions.",
    "stop_strings": "Generation stops on these strings.",
    "suppress_tokens": "Generation never writes these ids.",
    "begin_suppress_tokens": "Generation never starts with these ids.",
    "bad_words_ids": "Generation never writes these sequences.",
    "max_length": "Generation stops when the whole sequence has this many tokens.",
    "max_new_tokens": "Generation stops after this many tokens.",
    "min_length": "Generation does not stop before the whole sequence has this many tokens.",
    "min_new_tokens": "Generation does not stop before it has written this many tokens.",
}
"""The effect of each key that matters whether or not a text shows it."""
NAMED_TOKEN_EFFECT = "Chat templates, processors and trainers get the token under this name."

_CLEANS_UP = "It makes decoding drop the space before punctuation."
_CLASS_SETTING = "The tokenizer's class can build its pipeline by it."
PIPELINE_EFFECTS = {
    "split_special_tokens": "It makes a special token that is typed in a text count as plain text.",
    "clean_up_tokenization_spaces": _CLEANS_UP,
    CLEAN_UP_BPE: _CLEANS_UP,
    "add_prefix_space": "It decides whether a text starts with a space.",
    "legacy": "It decides whether a space follows each special token.",
    "do_lower_case": "It decides whether a text is put in lower case.",
    "add_bos_token": "It decides whether BOS is added, in loaders that follow it.",
    "add_eos_token": "It decides whether EOS is added, in loaders that follow it.",
    "fix_mistral_regex": "It replaces the regex of an older Mistral model.",
    "language": "Whisper puts this language's token before a text.",
    "task": "Whisper puts this task's token before a text.",
    "predict_timestamps": "It decides whether Whisper puts <|notimestamps|> before a text.",
    "src_lang": "It chooses the language token that is added to a text.",
    **dict.fromkeys(
        [
            *("strip_accents", "keep_accents", "tokenize_chinese_chars", "split_by_punct"),
            *("remove_space", "do_basic_tokenize", "never_split", "extra_ids", "legacy_behaviour"),
            *("sp_model_kwargs", "from_slow", "separate_vocabs"),
        ],
        _CLASS_SETTING,
    ),
}
"""The effect of each key that matters only if the class follows it."""
DECODING_ONLY = ("clean_up_tokenization_spaces", CLEAN_UP_BPE, "spaces_between_special_tokens")

MISTRAL_EFFECT = "The type and the version in config.json decide whether it replaces the regex."
CLASS_EFFECT = "AutoTokenizer then loads {new}, where it loaded {old}."
UNKNOWN_CLASS_EFFECT = "AutoTokenizer picks a class by it, and tokviz does not know one of the two."
ONLY_PROCESSOR_EFFECT = "With a template in that file alone, the tokenizer cannot render a chat."
ADDED_TOKENS_EFFECT = "AutoTokenizer adds the config's tokens to those of the tokenizer's file."
OTHER_LOADERS_EFFECT = "transformers generates by generation_config.json, but converters read this."
PROCESSOR_EFFECT = "A processor renders chats by it, and the tokenizer does not."
UNREADABLE_EFFECT = "Its loader fails on such a file."
UNKNOWN_EFFECT = "tokviz does not know what this key does."
UNKNOWN_CLASS_TOKENS_EFFECT = "tokviz does not know what the folder's class makes of it."
STATED_ID_EFFECT = "AutoTokenizer numbers the tokens itself, but converters go by these ids."
ROWS_EFFECT = "An id from this number on has no row in the model's embeddings."
TOKEN_ID_EFFECT = "The model or its generation treats this id in a way of its own."
CODE_EFFECT = "An auto_map names this code, which tokviz compares as bytes and never runs."
PLACEHOLDER_EFFECT = "A processor writes the tokens of a prompt by it."
STOP_EFFECT = "llama.cpp stops on it."
STOPS_EFFECT = "Generation ends on these tokens, and on no others."
GGUF_EFFECTS = {"tokenizer.ggml.pre": "llama.cpp cuts a text, and decodes, by this name."}
JSON_MARK_EFFECT = "transformers fails on such a file, or ignores it."
TEMPLATE_MARK_EFFECT = "transformers writes the mark into every chat."
SHADOWED_EFFECT = "transformers goes by the template's own file, but llama.cpp's converter by this."
POSITIONS_EFFECT = "Without a max_seq_length, sentence-transformers cuts a text here at the latest."
GENERATION_EFFECTS = {
    "sequence_bias": "It makes generation favour or avoid these ids.",
    "force_words_ids": "Generation must write these sequences.",
    "language": "Whisper starts with this language's token.",
    "task": "Whisper starts with this task's token.",
}
SENTENCE_EFFECTS = {
    "max_seq_length": "sentence-transformers cuts a text at this many tokens.",
    "do_lower_case": "It decides whether sentence-transformers puts a text in lower case.",
    "prompts": "sentence-transformers puts one of these before a text.",
    "default_prompt_name": "sentence-transformers puts this prompt before every text.",
}

DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(["split_special_tokens", "sanitize_control_tokens", CLEAN_UP_BPE], False),
    **dict.fromkeys(["use_default_system_prompt", "spaces_between_special_tokens"], False),
    **dict.fromkeys(["clean_up_tokenization_spaces", "fix_mistral_regex", "from_slow"], False),
    "truncation_side": "right",
    "errors": "replace",
    "trim_offsets": True,
    "do_basic_tokenize": True,
}
"""What a key amounts to where it is absent, in any class."""
KNOWN_CLASS_DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(["add_prefix_space", "do_lower_case", "keep_accents"], False),
    "padding_side": "right",
    "remove_space": True,
}
"""The same for the classes that tokviz knows, unless one has a default of its own."""
NO_LIMIT = 10**20
"""transformers writes a larger `model_max_length` than this where there is none."""
