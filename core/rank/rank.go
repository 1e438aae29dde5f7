// Package rank finds this process's place in a parallel job, from what mpirun, srun and their like
// put into the environment.
package rank

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"wavetap/arrowout"
)

// A launcher is the names of its variables.
type launcher struct {
	rank, size string // Of several sizes, the first that is set counts.
	job        string // Together, these are equal for all ranks and tell one launch from another.
	applies    func() bool
}

// Those that the others may start come first, since a rank inherits the variables of all above it.
var launchers = []launcher{
	{"RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID MASTER_PORT SLURM_JOB_ID", nil},
	// Open MPI 4 makes its namespace from 16 bits of the host and pid, but the key of its transports is random.
	{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE OMPI_MCA_orte_precondition_transports SLURM_JOB_ID", nil},
	{"PMI_RANK", "PMI_SIZE", "PMI_JOBID PALS_APID FLUX_JOB_ID SLURM_JOB_ID", nil},
	{"FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_JOB_ID", nil},
	{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS SLURM_NTASKS", "SLURM_JOB_ID SLURM_STEP_ID SLURM_RESTART_COUNT", isSlurmTask},
}

// isSlurmTask tells a task of srun from a batch script or an interactive shell, which also have
// SLURM_PROCID. The first has no step, salloc's has a number near 2^32, and `srun --pty` gives a terminal.
func isSlurmTask() bool {
	_, inStep := number("SLURM_STEP_ID")
	_, err := unix.IoctlGetTermios(unix.Stdin, unix.TCGETS)
	return inStep && err != nil
}

// Find returns this process's place. Its Ranks is 0 if no launcher started it.
func Find() arrowout.Member {
	for _, l := range launchers {
		rank, hasRank := number(l.rank)
		size, hasSize := number(l.size)
		if hasRank && hasSize && rank < size && (l.applies == nil || l.applies()) {
			// A digest, since the environment is not to be stored.
			id := sha256.Sum256(fmt.Appendf(nil, "%d %q", size, cmp.Or(os.Getenv("WAVETAP_JOB_ID"), values(l.job))))
			return arrowout.Member{Job: fmt.Sprintf("%x", id[:5]), Rank: rank, Ranks: size}
		}
	}
	return arrowout.Member{}
}

func number(names string) (int, bool) {
	for name := range strings.FieldsSeq(names) {
		if n, err := strconv.ParseUint(os.Getenv(name), 10, 32); err == nil && n <= arrowout.MaxRanks {
			return int(n), true
		}
	}
	return 0, false
}

func values(names string) (all string) {
	for name := range strings.FieldsSeq(names) {
		all += os.Getenv(name) + "\x00"
	}
	return all
}
