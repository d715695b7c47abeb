"""Compiling, vector lanes, matrices, trees and imputation."""
