// Loads for benchmarks and tests of faults. Each prints "ready" or its result on one line.
//   crowd sleepers COUNT ACTIVE   processes, of which ACTIVE work a little twice a second
//   crowd spin                    one process that is always busy, and prints nothing
//   crowd forks COUNT [named]     children one after another, perhaps each with its own name
//   crowd jobs COUNT FOLDER       brief jobs, each in a new cgroup FOLDER/job_N
//   crowd clocks PID...           the CPU time that one read of each one's CPU clock takes
//   crowd files PATH...           the CPU time that one read of each file takes, once it is open
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <ctime>
#include <fstream>
#include <functional>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace {

using Words = std::vector<std::string>;

double SecondsOn(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

void Spawn(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child < 0) _exit(1);
  if (child > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  work();
  _exit(0);
}

void AwaitChildren() {
  while (wait(nullptr) > 0) {
  }
}

void WorkNowAndThen(int index) {
  const int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
  usleep(index * 997 % 500'000);
  while (write(sink, &index, sizeof index) > 0) usleep(500'000);
}

void Spin() {
  while (SecondsOn(CLOCK_MONOTONIC) > 0) {
  }
}

void Populate(int count, int active) {
  for (int i = 0; i < count; ++i) {
    Spawn([=] {
      if (i < active) WorkNowAndThen(i);
      pause();
    });
  }
  std::cout << "ready" << std::endl;
  AwaitChildren();
}

// Prints the time on the clock, and the CPU time of all.
void ForkInTurn(int count, bool named) {
  const double start = SecondsOn(CLOCK_MONOTONIC);
  for (int i = 0; i < count; ++i) {
    Spawn([=] {
      if (named) prctl(PR_SET_NAME, ("name" + std::to_string(i)).c_str());
    });
    wait(nullptr);
  }
  rusage children{};
  getrusage(RUSAGE_CHILDREN, &children);
  const double waited =
      static_cast<double>(children.ru_utime.tv_sec + children.ru_stime.tv_sec) +
      1e-6 * static_cast<double>(children.ru_utime.tv_usec + children.ru_stime.tv_usec);
  std::cout << SecondsOn(CLOCK_MONOTONIC) - start << ' '
            << waited + SecondsOn(CLOCK_PROCESS_CPUTIME_ID) << std::endl;
}

void RunBriefJob(const std::string& cgroup) {
  mkdir(cgroup.c_str(), 0755);
  Spawn([&cgroup] {
    std::ofstream(cgroup + "/cgroup.procs") << getpid();
    usleep(30'000);
  });
  wait(nullptr);
  while (rmdir(cgroup.c_str()) != 0) usleep(1000);
}

void RunBriefJobs(int count, const std::string& folder) {
  constexpr int kAtOnce = 16;
  for (int lane = 0; lane < kAtOnce; ++lane) {
    Spawn([&] {
      for (int i = lane; i < count; i += kAtOnce)
        RunBriefJob(folder + "/job_" + std::to_string(1'000'000 + i));
    });
  }
  AwaitChildren();
}

void PrintCpuSecondsOf(const std::function<void()>& sample) {
  constexpr int kRounds = 5;
  double seconds = 0;
  for (int round = 0; round < kRounds; ++round) {
    std::this_thread::sleep_for(std::chrono::seconds(1));  // A sampler finds the caches cold.
    const double start = SecondsOn(CLOCK_THREAD_CPUTIME_ID);
    sample();
    seconds += SecondsOn(CLOCK_THREAD_CPUTIME_ID) - start;
  }
  std::cout << seconds / kRounds << std::endl;
}

void ReadClocks(const Words& pids) {
  std::vector<clockid_t> clocks(pids.size());
  for (size_t i = 0; i < pids.size(); ++i) clock_getcpuclockid(std::stoi(pids[i]), &clocks[i]);
  PrintCpuSecondsOf([&clocks] {
    for (const clockid_t clock : clocks) SecondsOn(clock);
  });
}

void ReadFiles(const Words& paths) {
  std::vector<int> files;
  for (const std::string& path : paths) files.push_back(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text(8192, '\0');
  PrintCpuSecondsOf([&] {
    for (const int file : files) {
      if (pread(file, text.data(), text.size(), 0) <= 0) _exit(1);
    }
  });
}

}  // namespace

int main(int argc, char** argv) {
  const Words words(argv + 1, argv + argc);
  if (words == Words{"spin"}) Spin();
  if (words.size() < 2) return 2;
  if (words[0] == "files") {
    ReadFiles({words.begin() + 1, words.end()});
    return 0;
  }
  const int count = std::stoi(words[1]);
  if (words[0] == "sleepers") Populate(count, std::stoi(words.at(2)));
  if (words[0] == "forks") ForkInTurn(count, words.size() > 2);
  if (words[0] == "jobs") RunBriefJobs(count, words.at(2));
  if (words[0] == "clocks") ReadClocks({words.begin() + 1, words.end()});
  return 0;
}
