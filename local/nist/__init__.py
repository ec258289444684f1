"""NIST's speaker recognition evaluations and the LDC corpora that the two papers use with them."""
