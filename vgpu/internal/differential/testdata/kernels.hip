// All the cases are one program, because HIP's headers are slow to compile.
#include "control.h"
#include "floats.h"
#include "generated.h"
#include "integers.h"
#include "library.h"
#include "matrices.h"
#include "spaces.h"
#include "waves.h"
