// timed_threads SECONDS [LIBRARY]: a program that times how long its threads wait.
//
// It has two OpenMP threads, of which the second has a tenth of the work. With LIBRARY, which is
// built from spin_library.c, it has one thread, which works for a while before it loads that and
// then mostly waits in it. It ends once it has used SECONDS of CPU time, and prints what timed.c does.
#include <dlfcn.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double Seconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

// Returns the CPU time that the work took.
static double Work(int steps) {
  const double start = Seconds(CLOCK_THREAD_CPUTIME_ID);
  volatile double sink = 0.5;
  for (int i = 0; i < steps; ++i) sink = sink * 0.999 + 0.001;
  return Seconds(CLOCK_THREAD_CPUTIME_ID) - start;
}

int main(int argc, char** argv) {
  const clockid_t cpu = CLOCK_PROCESS_CPUTIME_ID;
  const double seconds = atof(argv[1]);
  double worked = 0;
  if (argc > 2) {
    while (Seconds(cpu) < seconds / 5) worked += Work(1000000);
    void (*synchronize)(double) = dlsym(dlopen(argv[2], RTLD_NOW), "Synchronize");
    while (Seconds(cpu) < seconds) {
      worked += Work(1000);
      synchronize(0.01);
    }
  }
  while (Seconds(cpu) < seconds) {
#pragma omp parallel num_threads(2) reduction(+ : worked)
    worked += Work(omp_get_thread_num() == 0 ? 3000000 : 300000);
  }
  printf("rank 0 cpu %f waiting %f\n", Seconds(cpu), Seconds(cpu) - worked);
  return 0;
}
