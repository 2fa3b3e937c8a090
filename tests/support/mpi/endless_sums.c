// A healthy job that does nothing but sum as many numbers as its argument says. The loop has no
// counter, so the program's own stack never changes.
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const int count = atoi(argv[1]);
  double* values = calloc(count, sizeof *values);
  double* sums = calloc(count, sizeof *sums);
  for (;;) MPI_Allreduce(values, sums, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}
