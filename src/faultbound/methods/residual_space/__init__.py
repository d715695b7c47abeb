"""One classifier for every state and input, trained before use (Ritsma 2019, chapter 9)."""
