"""The sidebar: the chosen tokenizers, their options, and the Share menu."""
