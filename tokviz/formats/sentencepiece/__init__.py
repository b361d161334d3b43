"""SentencePiece models, through the sentencepiece library."""
