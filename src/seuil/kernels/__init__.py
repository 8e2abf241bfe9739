"""Compiled loops. Numba is loaded when the first one runs, and each is compiled when it is first needed.

Kernels check no bounds, and compile anew for each dtype and layout: each has a plain function in front of it that
checks and normalises its arrays. A kernel shares a file with its helpers, because Numba's cache watches one file.
They spell out their loops: an assignment of one array to another, or `max()` of one, takes seconds to compile.
"""
