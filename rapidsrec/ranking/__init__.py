"""From feature columns to calibrated scores: boosted trees and a small network."""
