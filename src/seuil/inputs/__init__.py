"""Users' arrays, checked and converted once. Layers above trust what comes from here."""
