"""Error bars: closed forms where they cover, resampling elsewhere."""
