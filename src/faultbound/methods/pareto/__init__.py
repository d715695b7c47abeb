"""Logistic regression trained on false alarms and misses at once (Carreño-Alvarado et al., WDSA-CCWI 2022)."""
