"""Starts `wavetap run` as the ranks of a job, with the variables that a launcher would give them."""

import os
import subprocess

from wavetap._program import PROGRAM

RUN = [PROGRAM, "run"]
# Keeps Open MPI to this host.
LOCAL_MPI = {
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}


def slurm(rank, size, step=0):
    return {"SLURM_JOB_ID": 77, "SLURM_STEP_ID": step, "SLURM_PROCID": rank, "SLURM_STEP_NUM_TASKS": size}


def torchrun(rank, size):
    """As with its static rendezvous, whose runs cannot be told apart."""
    return {"RANK": rank, "WORLD_SIZE": size, "TORCHELASTIC_RUN_ID": "none", "MASTER_PORT": 29500}


def start(words, variables, cwd, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    env = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.Popen(list(map(str, words)), env=env, cwd=cwd, text=True, **pipes | options)


def finish(ranks, status=0):
    """Wait for them, and return what each wrote to stderr."""
    errors = [rank.communicate(timeout=200)[1] for rank in ranks]
    assert [rank.returncode for rank in ranks] == [status] * len(ranks), errors
    return errors
