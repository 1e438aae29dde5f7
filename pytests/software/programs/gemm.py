"""One GEMM of rocBLAS for each type that the command line names, on square matrices of 128 rows."""

import sys

import numpy as np
from calling import Library, OnDevice, small

SIZE, NOT_TRANSPOSED = 128, 111
DATATYPES = {"f2": 150, "f4": 151, "f8": 152}

rocblas = Library(sys.argv[1])
handle = rocblas.make("rocblas_create_handle")
for dtype in sys.argv[2:]:
    arithmetic = max(dtype, "f4")
    a, b, c = ([OnDevice(small((SIZE, SIZE), dtype)), DATATYPES[dtype], SIZE] for _ in range(3))
    alpha, beta = np.array(1, arithmetic), np.array(0, arithmetic)
    sizes = [NOT_TRANSPOSED, NOT_TRANSPOSED, SIZE, SIZE, SIZE]
    rocblas.rocblas_gemm_ex(handle, *sizes, alpha, *a, *b, beta, *c, *c, DATATYPES[arithmetic], 0, 0, 0)
    c[0].read()
