"""What a model predicts. One file for each kind of outcome."""
