"""Lists of counters whose number of passes is known."""

# The SQ block has eight counters, so these fill a pass.
INSTRUCTIONS = [
    f"SQ_INSTS_{kind}" for kind in ("VALU", "SALU", "SMEM", "VMEM_RD", "VMEM_WR", "LDS", "FLAT", "BRANCH")
]
TWO_PASSES = ["SQ_WAVES", *INSTRUCTIONS]
