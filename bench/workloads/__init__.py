"""What is timed: operations and models, each written for Treadle and for PyTorch."""
