"""Extend a vocabulary by going on merging the old tokenizer's own output.

The method is from Purason et al., *Teaching Old Tokenizers New Words*.

words       counts the distinct words of a corpus
marks       keeps combining marks inside their words
segmenting  tokenizes the words with the old vocabulary
rules       says which pieces may be made
merging     merges the most frequent pairs
vocabulary  appends the pieces to a model
extension   runs these steps
"""
