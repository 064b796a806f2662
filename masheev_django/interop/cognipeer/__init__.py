"""The conversation paths that Cognipeer's SDK calls."""
