#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>

namespace jobtop {

// A folder that is removed with it, in memory if possible.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string pattern =
        (access("/dev/shm", W_OK) == 0 ? "/dev/shm/" : testing::TempDir()) + "jobtop-XXXXXX";
    path_ = mkdtemp(pattern.data());
  }
  ~ScratchFolder() { std::filesystem::remove_all(path_); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace jobtop
