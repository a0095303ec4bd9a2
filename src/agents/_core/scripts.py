"""The writing systems in which a word is not a run of `\\w`, as ranges for a character class."""

UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"
"""Thai, Lao, Myanmar, Khmer, Japanese and Chinese have no spaces, and Korean joins words up."""

INDIC = r"\u0900-\u0963\u0966-\u0dff"
"""Devanagari to Sinhala, less their full stops. Their vowels are marks, which `\\w` leaves out."""
