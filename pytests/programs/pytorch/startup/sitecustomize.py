"""Has examples/train.py launch kernels, in a Python that finds this folder in PYTHONPATH."""

import sys

if sys.orig_argv[1:] == ["train.py"]:
    import launching

    launching.like_a_gpu()
