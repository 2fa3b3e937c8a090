// workload NAME [FILE]: does something that monitors get wrong, and prints the truth as JSON.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

using std::chrono::milliseconds;
using std::this_thread::sleep_for;
using Task = std::function<void()>;

constexpr int64_t kMebibyte = 1 << 20;
constexpr int64_t kPage = 4096;

// Shared by all its processes.
struct Truth {
  std::atomic<int64_t> held_bytes;
  std::atomic<int64_t> peak_bytes;
  std::atomic<int64_t> written_bytes;
  std::atomic<int64_t> unwaited_nanoseconds;
  std::atomic<int> arrivals;
};
Truth* truth = nullptr;
std::string file_path;

void Require(bool holds, const char* what) {
  if (holds) return;
  std::perror(what);
  _exit(1);
}

void Hold(int64_t bytes) {
  const int64_t held = truth->held_bytes += bytes;
  int64_t peak = truth->peak_bytes;
  while (held > peak && !truth->peak_bytes.compare_exchange_weak(peak, held)) {
  }
}

char* Map(int64_t bytes, int flags, int fd = -1) {
  void* memory = mmap(nullptr, bytes, fd < 0 ? PROT_READ | PROT_WRITE : PROT_READ, flags, fd, 0);
  Require(memory != MAP_FAILED, "mmap");
  return static_cast<char*>(memory);
}

void Touch(volatile char* memory, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += kPage) memory[at] = 1;
}

void Scan(volatile char* memory, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += kPage) Require(memory[at] != 1, "read");
}

char* Allocate(int64_t mebibytes, int advice = MADV_NOHUGEPAGE) {
  char* memory = Map(mebibytes * kMebibyte, MAP_PRIVATE | MAP_ANONYMOUS);
  madvise(memory, mebibytes * kMebibyte, advice);
  for (int64_t i = 0; i < mebibytes; ++i) {
    Touch(memory + i * kMebibyte, kMebibyte);
    Hold(kMebibyte);
  }
  return memory;
}

void Release(char* memory, int64_t mebibytes) {
  munmap(memory, mebibytes * kMebibyte);
  Hold(-mebibytes * kMebibyte);
}

void Spike(int64_t mebibytes, int advice = MADV_NOHUGEPAGE) {
  Release(Allocate(mebibytes, advice), mebibytes);
}

void Append(int64_t mebibytes) {
  const int fd = open(file_path.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  const std::vector<char> block(kMebibyte / 4, 'x');
  for (int64_t i = 0; i < 4 * mebibytes; ++i) {
    Require(write(fd, block.data(), block.size()) == kMebibyte / 4, "write");
    if (i % 512 == 511) fdatasync(fd);  // Older cgroups kill a job whose dirty pages fill them.
  }
  close(fd);
  truth->written_bytes += mebibytes * kMebibyte;
}

void ReadMapped() {
  const int fd = open(file_path.c_str(), O_RDONLY);
  const int64_t bytes = lseek(fd, 0, SEEK_END);
  char* memory = Map(bytes, MAP_SHARED, fd);
  Scan(memory, bytes);
  munmap(memory, bytes);
}

int64_t Nanoseconds(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

void Spin(int64_t cpu_milliseconds) {
  const int64_t end = Nanoseconds(CLOCK_THREAD_CPUTIME_ID) + cpu_milliseconds * 1'000'000;
  while (Nanoseconds(CLOCK_THREAD_CPUTIME_ID) < end) {
  }
}

void Start(int count, const Task& task) {
  for (int i = 0; i < count; ++i) {
    const pid_t pid = fork();
    Require(pid >= 0, "fork");
    if (pid > 0) continue;
    prctl(PR_SET_NAME, "child");
    task();
    _exit(0);
  }
}

void AwaitChildren() {
  while (wait(nullptr) > 0) {
  }
}

void RunChildren(int rounds, int together, const Task& task) {
  for (int i = 0; i < rounds; ++i) {
    Start(together, task);
    AwaitChildren();
  }
}

void Meet(int count, int then_milliseconds) {
  ++truth->arrivals;
  while (truth->arrivals < count) sleep_for(milliseconds(1));
  sleep_for(milliseconds(then_milliseconds));
}

void SpinUnwaited(int64_t cpu_milliseconds) {
  Spin(cpu_milliseconds);
  truth->unwaited_nanoseconds += Nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
  ++truth->arrivals;
}

void Share(int processes, int64_t mebibytes, void (*use)(volatile char*, int64_t)) {
  char* memory = Map(mebibytes * kMebibyte, MAP_SHARED | MAP_ANONYMOUS);
  Hold(mebibytes * kMebibyte);
  RunChildren(1, processes, [=] {
    use(memory, mebibytes * kMebibyte);
    Meet(processes, 500);
  });
  Release(memory, mebibytes);
}

void SpikeTogether() {
  RunChildren(1, 4, [] {
    char* memory = Allocate(150);
    Meet(4, 100);
    Release(memory, 150);
  });
}

void WriteNested(int depth) {
  if (depth > 0) RunChildren(1, 1, [depth] { WriteNested(depth - 1); });
  Append(20);
}

void RunThreads() {
  for (int i = 0; i < 50; ++i) {
    const auto work = [] {
      prctl(PR_SET_NAME, "thread");
      Spin(10);
    };
    const std::jthread one(work);
    const std::jthread other(work);
  }
}

void LeaveOrphans() {
  RunChildren(4, 1, [] { Start(1, [] { SpinUnwaited(250); }); });
  Meet(5, 100);
}

void IgnoreChildren() {
  Require(std::signal(SIGCHLD, SIG_IGN) != SIG_ERR, "signal");
  RunChildren(10, 2, [] { SpinUnwaited(50); });
}

// Those on memory rest before and after, so that no sample at the job's start or end sees them.
std::map<std::string, Task> MemoryWorkloads() {
  return {
      {"spike", [] { Spike(600); }},
      {"huge-pages", [] { Spike(600, MADV_HUGEPAGE); }},
      {"shared", [] { Share(8, 200, Touch); }},
      {"shared-by-24", [] { Share(24, 1024, Scan); }},
      {"forked", [] { Allocate(200), RunChildren(1, 8, [] { Meet(8, 500); }); }},
      {"file", [] { Append(600); }},
      {"file-deleted", [] { Append(600), unlink(file_path.c_str()); }},
      {"tmpfs", [] { Allocate(100), Append(300), Hold(300 * kMebibyte); }},
      {"mapped", ReadMapped},
      {"mapped-from-disk", ReadMapped},
      {"together", SpikeTogether},
      {"in-turn", [] { RunChildren(4, 1, [] { Spike(300); }); }},
      {"cache", [] { Append(300), Spike(300), Append(300); }},
      {"cache-at-limit", [] { Append(600), RunChildren(1, 1, [] { Spike(300); }), Append(300); }},
      {"together-then-cache", [] { SpikeTogether(), Append(700); }},
      {"killed", [] { RunChildren(1, 1, [] { Allocate(2048); }); }},
  };
}

std::map<std::string, Task> OtherWorkloads() {
  return {
      {"children", [] { RunChildren(500, 2, [] { Spin(10); }); }},
      {"one-by-one", [] { RunChildren(3, 1, [] { Spin(900); }); }},
      {"orphans", LeaveOrphans},
      {"unwaited", IgnoreChildren},
      {"threads", RunThreads},
      {"brief", [] { Spin(100); }},
      {"last-work", [] { sleep_for(milliseconds(2100)), Spin(700); }},
      {"nested-io", [] { WriteNested(4); }},
  };
}

double CpuSeconds() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  const int64_t microseconds = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1'000'000 +
                               usage.ru_utime.tv_usec + usage.ru_stime.tv_usec;
  return 1e-9 * static_cast<double>(1000 * microseconds + truth->unwaited_nanoseconds +
                                    Nanoseconds(CLOCK_PROCESS_CPUTIME_ID));
}

int64_t AnonymousBytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "RssAnon:") {
  }
  int64_t kibibytes = 0;
  status >> kibibytes;
  return 1024 * kibibytes;
}

}  // namespace

int main(int argc, char** argv) {
  truth = reinterpret_cast<Truth*>(Map(sizeof(Truth), MAP_SHARED | MAP_ANONYMOUS));
  const std::string name = argc > 1 ? argv[1] : "";
  file_path = argc > 2 ? argv[2] : "";
  Hold(AnonymousBytes());
  if (const auto memory = MemoryWorkloads(); memory.contains(name)) {
    sleep_for(milliseconds(300));
    memory.at(name)();
    sleep_for(milliseconds(100));
  } else {
    OtherWorkloads().at(name)();
  }
  std::cout << R"({"memory_bytes": )" << truth->peak_bytes << R"(, "cpu_seconds": )" << CpuSeconds()
            << R"(, "write_bytes": )" << truth->written_bytes << "}\n";
}
