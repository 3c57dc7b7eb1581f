"""The V-RGBX paper's protocols, for either engine. docs/evaluation.md defines every row and metric."""
