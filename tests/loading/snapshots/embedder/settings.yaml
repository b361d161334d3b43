pooling: mean
