"""The first stage: YAML with positions in, a frozen model out."""
