// Rank 1 reads a file that never has anything to read, while the others wait for it in MPI.
#include <fcntl.h>
#include <mpi.h>
#include <unistd.h>

__attribute__((noinline)) double read_restart(const char* path) {
  double value = 0;
  const int file = open(path, O_RDWR);
  if (read(file, &value, sizeof value) < 0) return -1;
  return value;
}

__attribute__((noinline)) double exchange_halo(double value) {
  double sum = 0;
  MPI_Allreduce(&value, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return sum;
}

int main(int count, char** arguments) {
  int rank = 0;
  MPI_Init(&count, &arguments);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const double sum = exchange_halo(rank == 1 ? read_restart(arguments[1]) : 1);
  MPI_Finalize();
  return sum < 0;
}
