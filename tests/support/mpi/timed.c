// timed SECONDS WORK FIRST OTHERS: an MPI program that times its own calls.
//
// In each round, rank 0 works for FIRST microseconds and every other rank for OTHERS, and then all
// call MPI_Allreduce. WORK is "own", "maths", "libc" or "write". The program ends once rank 0 has
// used SECONDS of CPU time. Each rank then prints its CPU time and how much of that was in MPI.
#include <fcntl.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static volatile double sink = 0.5;
static char buffer[1 << 20];

static double Seconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

static void Own(void) {
  for (int i = 0; i < 10000; ++i) sink = sink * 0.999 + 0.001;
}

static void Maths(void) {
  for (int i = 0; i < 500; ++i) sink = tgamma(sink + 1.5) / 2;
}

// These calls have deep frames, in which return addresses of MPI's calls are left over.
static void Libc(void) {
  for (int i = 0; i < 50; ++i) {
    char* text = malloc(4096 + 64 * i);
    snprintf(text, 4096, "%g %d %s", sink + i, i, "text");
    sink = strtod(text, NULL) - i;
    memcpy(buffer + 4096 * i, text, 4096 + (sink > 9));
    free(text);
  }
}

static void Write(void) {
  static int file = -1;
  if (file < 0) file = fileno(tmpfile());
  if (pwrite(file, buffer, sizeof buffer, 0) < 0) abort();
}

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  void (*work)(void) = !strcmp(argv[2], "maths")   ? Maths
                       : !strcmp(argv[2], "libc")  ? Libc
                       : !strcmp(argv[2], "write") ? Write
                                                   : Own;
  const clockid_t cpu = CLOCK_PROCESS_CPUTIME_ID;
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const double round_seconds = 1e-6 * atof(argv[rank == 0 ? 3 : 4]);
  double in_mpi = Seconds(cpu);
  for (int ended = 0; !ended;) {
    const double end = Seconds(CLOCK_MONOTONIC) + round_seconds;
    while (Seconds(CLOCK_MONOTONIC) < end) work();
    const double before = Seconds(cpu);
    int has_ended = rank == 0 && before >= atof(argv[1]);
    MPI_Allreduce(&has_ended, &ended, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    in_mpi += Seconds(cpu) - before;
  }
  printf("rank %d cpu %f mpi %f\n", rank, Seconds(cpu), in_mpi);
  fflush(stdout);
  // Over TCP, MPICH 4.0 now and then deadlocks in MPI_Finalize. Without that call, it now and then
  // reports a failure.
  if (getenv("MPIR_CVAR_NOLOCAL")) {
    MPI_Barrier(MPI_COMM_WORLD);
    _exit(0);
  }
  MPI_Finalize();
  return 0;
}
