// Waits for ever for a message from itself. It needs no launcher.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int number = 0;
  MPI_Init(&argc, &argv);
  puts("ready");
  fflush(stdout);
  MPI_Recv(&number, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
