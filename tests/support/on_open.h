#pragma once

#include <fcntl.h>
#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>
#include <functional>
#include <thread>
#include <utility>

#include "common/posix.h"

namespace jobtop {

// Holds up whoever next opens a file until `action` has run, as if the kernel had preempted them.
class OnOpen {
 public:
  OnOpen(const std::filesystem::path& file, std::function<void()> action)
      : lease_(open(file.c_str(), O_RDWR | O_CLOEXEC)) {
    // This signal is ignored by default.
    EXPECT_EQ(fcntl(lease_.get(), F_SETSIG, SIGURG), 0);
    EXPECT_EQ(fcntl(lease_.get(), F_SETLEASE, F_WRLCK), 0);
    thread_ = std::jthread([this, action = std::move(action)](const std::stop_token& stop) {
      while (!stop.stop_requested() && fcntl(lease_.get(), F_GETLEASE) == F_WRLCK)
        std::this_thread::yield();
      action();
      lease_.Reset();
    });
  }

 private:
  UniqueFd lease_;
  std::jthread thread_;
};

}  // namespace jobtop
