"""Outside speech engines: the recogniser, espeak-ng and speaker networks."""
