// After a few steps, rank 1 reads a pipe that nobody writes, and the others wait for it.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

__attribute__((noinline)) static double read_restart(void) {
  int ends[2];
  double value = 0;
  if (pipe(ends) != 0 || read(ends[0], &value, sizeof value) < 0) perror("restart");
  return value;
}

__attribute__((noinline)) static double exchange_halo(double value) {
  double sum = 0;
  MPI_Allreduce(&value, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return sum;
}

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < 20; ++step) {
    volatile double value = 0;
    for (long i = 0; i < 5000000; ++i) value += 1e-9;
    if (step == 19 && rank == 1) value = read_restart();
    exchange_halo(value);
  }
  return MPI_Finalize();
}
