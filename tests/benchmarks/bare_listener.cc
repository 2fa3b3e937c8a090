// The floor under what exit records cost a job: it has the kernel send them, and throws them away.
#include <chrono>
#include <iostream>
#include <thread>

#include "collectors/exits/task_events.h"

int main() {
  const auto sys = jobtop::Directory::Open("/sys");
  const auto source = sys.ok() ? jobtop::ListenForTaskEvents(*sys) : sys.status();
  if (!source.ok()) {
    std::cerr << source.status() << '\n';
    return 1;
  }
  std::cout << "ready" << std::endl;
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(200))) (*source)->Take();
}
