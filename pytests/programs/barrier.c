// An MPI program whose ranks meet in a range, and add up their numbers.
#include <mpi.h>

#include "check.h"

int main(int argc, char **argv) {
  int rank, size, sum;
  OK(MPI_Init(&argc, &argv));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  OK(MPI_Comm_size(MPI_COMM_WORLD, &size));
  roctxRangePushA("meeting");
  OK(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
  roctxRangePop();
  EXPECT(sum == size * (size - 1) / 2);
  return MPI_Finalize();
}
