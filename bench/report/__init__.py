"""Shows results in the terminal and in the manual. It needs neither Treadle nor PyTorch."""
