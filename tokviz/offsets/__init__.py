"""Work out which bytes of a text each token covers, where native offsets cannot be trusted."""
