"""Users' files, in and out. Tables are read through `reader`, and documents through `documents`."""
