// allreduce_loop SECONDS PERIOD: calls MPI_Allreduce without a pause, for SECONDS.
//
// Rank 0 prints the calls a second, and the time that the loop loses just after each multiple of
// PERIOD nanoseconds on the wall clock. That is found by counting the calls in the 2 ms after the
// multiple and in the 2 ms before it, and is the median over all periods.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { kWindow = 2000000, kMostPeriods = 1 << 14 };
static long before[kMostPeriods], after[kMostPeriods];
static double lost[kMostPeriods];

static long Now(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return now.tv_sec * 1000000000L + now.tv_nsec;
}

static int Compare(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const long start = Now(), end = start + (long)(1e9 * atof(argv[1])), period = atol(argv[2]);
  long calls = 0;
  for (int ended = 0; !ended; ++calls) {
    const long now = Now(), phase = (now + kWindow) % period;
    const long index = ((now + kWindow) / period - start / period) % kMostPeriods;
    if (phase < 2 * kWindow) ++(phase < kWindow ? before : after)[index];
    int has_ended = now >= end;
    MPI_Allreduce(&has_ended, &ended, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  }
  int count = 0;
  for (int i = 0; i < kMostPeriods; ++i) {
    if (before[i] > 0) lost[count++] = 1e-9 * kWindow * (1 - (double)after[i] / before[i]);
  }
  qsort(lost, count, sizeof *lost, Compare);
  if (rank == 0) printf("%f %.9f\n", calls / atof(argv[1]), lost[count / 2]);
  MPI_Finalize();
  return 0;
}
