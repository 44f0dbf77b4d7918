"""Accuracy, calibration and speed on texts and pairs, beside SetFit and plain fine-tuning."""
