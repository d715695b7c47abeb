"""Health as a probability: PCA, a two-class SVM in each subspace, and a sigmoid (Sotiris and Pecht)."""
