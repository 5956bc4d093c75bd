"""The last stage: small emitters that turn a compiled pack into files."""
