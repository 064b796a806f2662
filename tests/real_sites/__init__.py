"""Projects from PyPI, each set up by the README and made to do real jobs with a scripted model."""
