// needy NAME FILE ROUNDS: workloads whose need for memory is not their peak. ROUNDS sets how long
// they work, and FILE is their input or output, if they have one.
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <random>
#include <span>
#include <string>
#include <vector>

namespace {

constexpr size_t kPage = 4096;
constexpr size_t kMiB = 1 << 20;

struct Task {
  const char* file;
  uint64_t rounds;
};

void Check(bool ok, const char* what) {
  if (ok) return;
  std::perror(what);
  _exit(1);
}

// A round is about a millisecond.
void Compute(uint64_t rounds) {
  volatile uint64_t state = 1;
  for (uint64_t i = 0; i < rounds * 1'000'000; ++i) state = state * 3 + i;
}

std::span<char> Map(size_t bytes, int protection, int flags, int fd = -1) {
  void* start = mmap(nullptr, bytes, protection, flags, fd, 0);
  Check(start != MAP_FAILED, "mmap");
  return {static_cast<char*>(start), bytes};
}

std::span<char> Fill(size_t bytes, int sharing = MAP_PRIVATE) {
  const std::span<char> memory = Map(bytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS);
  for (size_t i = 0; i < bytes; i += kPage) memory[i] = 1;
  return memory;
}

std::pair<int, size_t> Open(const char* file) {
  const int fd = open(file, O_RDONLY | O_CLOEXEC);
  struct stat status {};
  Check(fd >= 0 && fstat(fd, &status) == 0, file);
  return {fd, status.st_size};
}

std::span<char> MapFile(const char* file) {
  const auto [fd, bytes] = Open(file);
  return Map(bytes, PROT_READ, MAP_SHARED, fd);
}

void Touch(const char& byte) { static_cast<void>(*static_cast<const volatile char*>(&byte)); }

// The children hold what `prepare` gives them until the parent has done its work.
void WithChildren(int count, const std::function<void()>& prepare, uint64_t rounds) {
  std::array<int, 2> ready{};
  std::array<int, 2> done{};
  Check(pipe(ready.data()) == 0 && pipe(done.data()) == 0, "pipe");
  char byte = 0;
  for (int i = 0; i < count; ++i) {
    const pid_t child = fork();
    Check(child >= 0, "fork");
    if (child > 0) continue;
    close(done[1]);
    prepare();
    close(ready[1]);
    _exit(static_cast<int>(read(done[0], &byte, 1)));
  }
  close(ready[1]);
  Check(read(ready[0], &byte, 1) == 0, "read");
  Compute(rounds);
  close(done[1]);
  for (int status = 0; wait(&status) > 0;) Check(status == 0, "a child");
}

void SharedRanks(const Task& task) {
  const std::span<char> memory = Fill(512 * kMiB, MAP_SHARED);
  const auto map_all = [memory] {
    for (size_t i = 0; i < memory.size(); i += 2 * kMiB) Touch(memory[i]);
  };
  WithChildren(384, map_all, task.rounds);
}

void Threads(const Task& task) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kMiB);
  for (int i = 0; i < 8000; ++i) {
    pthread_t thread{};
    const auto rest = [](void* nothing) { return pause() < 0 ? nothing : nullptr; };
    Check(pthread_create(&thread, &attributes, rest, nullptr) == 0, "pthread_create");
  }
  Compute(task.rounds);
}

void Sockets(const Task& task) {
  const auto fill_buffers = [] {
    const std::vector<char> message(16 * kPage);
    for (int i = 0; i < 200; ++i) {
      std::array<int, 2> ends{};
      Check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0, "socketpair");
      for (int sent = 0; sent < 3; ++sent)
        Check(write(ends[0], message.data(), message.size()) > 0, "write");
    }
  };
  WithChildren(8, fill_buffers, task.rounds);
}

void Locked(const Task& task) {
  const std::span<char> file = MapFile(task.file);
  Check(mlock(file.data(), file.size()) == 0, "mlock");
  Compute(task.rounds);
}

void MappedAtRandom(const Task& task) {
  const std::span<char> file = MapFile(task.file);
  std::mt19937_64 random(task.rounds);
  for (uint64_t round = 0; round < task.rounds; ++round) {
    for (int i = 0; i < 200; ++i) Touch(file[random() % file.size()]);
    Compute(1);
  }
}

void ReadAtRandom(const Task& task) {
  const auto [fd, bytes] = Open(task.file);
  std::mt19937_64 random(task.rounds);
  std::vector<char> block(16 * kPage);
  for (uint64_t round = 0; round < task.rounds; ++round) {
    for (int i = 0; i < 20; ++i) {
      const auto offset = static_cast<off_t>(random() % (bytes / block.size()) * block.size());
      Check(pread(fd, block.data(), block.size(), offset) > 0, "pread");
    }
    Compute(1);
  }
}

// Each of these does its share of the rounds after every MiB.
void Share(const Task& task, size_t done_mib, size_t all_mib) {
  Compute(task.rounds * (done_mib + 1) / all_mib - task.rounds * done_mib / all_mib);
}

void MappedOnce(const Task& task) {
  const std::span<char> file = MapFile(task.file);
  for (size_t mib = 0; mib < file.size() / kMiB; ++mib) {
    for (size_t i = 0; i < kMiB; i += kPage) Touch(file[mib * kMiB + i]);
    Share(task, mib, file.size() / kMiB);
  }
}

void ReadOnce(const Task& task) {
  const auto [fd, bytes] = Open(task.file);
  std::vector<char> block(kPage / 4);
  for (size_t mib = 0; mib < bytes / kMiB; ++mib) {
    for (size_t i = 0; i < kMiB; i += block.size())
      Check(read(fd, block.data(), block.size()) > 0, "read");
    Share(task, mib, bytes / kMiB);
  }
}

void Write(const Task& task, size_t all_mib) {
  const int fd = open(task.file, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  const std::vector<char> block(kMiB, 'x');
  for (size_t mib = 0; mib < all_mib; ++mib) {
    Check(write(fd, block.data(), block.size()) > 0, task.file);
    Share(task, mib, all_mib);
  }
  unlink(task.file);
}

void Spike(const Task& task) {
  Compute(task.rounds / 2);
  const std::span<char> memory = Fill(600 * kMiB);
  munmap(memory.data(), memory.size());
  Compute(task.rounds / 2);
}

void GivenBack(const Task& task) {
  const std::span<char> first = Fill(400 * kMiB);
  Compute(task.rounds / 3);
  Check(madvise(first.data(), first.size(), MADV_FREE) == 0, "madvise");
  Compute(task.rounds / 3);
  Fill(400 * kMiB);
  Compute(task.rounds / 3);
}

// The kernel's own statistics still show these pages as given back.
void TakenAgain(const Task& task) {
  const std::span<char> first = Fill(300 * kMiB);
  Check(madvise(first.data(), first.size(), MADV_FREE) == 0, "madvise");
  for (size_t i = 0; i < first.size(); i += kPage) first[i] = 2;
  Fill(300 * kMiB);
  Compute(task.rounds);
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, std::function<void(const Task&)>> workloads = {
      {"shared-ranks", SharedRanks},
      {"threads", Threads},
      {"sockets", Sockets},
      {"locked", Locked},
      {"mapped-at-random", MappedAtRandom},
      {"read-at-random", ReadAtRandom},
      {"mapped-once", MappedOnce},
      {"read-once", ReadOnce},
      {"write", [](const Task& task) { Write(task, 800); }},
      {"write-less", [](const Task& task) { Write(task, 300); }},
      {"spike", Spike},
      {"given-back", GivenBack},
      {"taken-again", TakenAgain}};
  Check(argc == 4 && workloads.contains(argv[1]), "usage: needy NAME FILE ROUNDS");
  workloads.at(argv[1])({.file = argv[2], .rounds = std::strtoull(argv[3], nullptr, 10)});
  _exit(0);
}
