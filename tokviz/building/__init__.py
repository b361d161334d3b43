"""Everything that makes a tokenizer.

training     trains a new one
editing      fixes one, adds tokens and sets roles
extending    learns new pieces for one
converting   writes one in another format
source_files which files of a folder a copy gets
draft        the copy of a folder that is changed, and then published
written      starts a draft, and compares it with its source
destination  writes a directory whole or not at all
auto_config  the config with which `AutoTokenizer` follows a file
older_transformers
             what transformers 4.57 needs besides
"""
