"""Compiled loops. Importing any module here but `threads` loads Numba, so callers import them late.

Kernels check no bounds, and compile anew for each dtype and layout: each has a plain function in front of it that
checks and normalises its arrays. A kernel shares a file with its helpers, because Numba's cache watches one file.
"""
