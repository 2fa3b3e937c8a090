#pragma once

#include <gtest/gtest.h>

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "daemon/archive/engines/postgres.h"
#include "tests/support/fake_clock.h"
#include "tests/support/scratch_folder.h"

namespace jobtop {

// A real PostgreSQL server, which starts when a test first needs it and stops with the program.
class TestServer {
 public:
  // Returns the connection string of a new, empty database.
  static std::string NewDatabase() {
    static TestServer server;
    static int count = 0;
    const std::string name = absl::StrCat("test", ++count);
    const auto libpq = Libpq::Load();
    const auto database =
        libpq.ok() ? Postgres::Connect(**libpq, server.Connection("postgres")) : libpq.status();
    EXPECT_EQ(database.ok() ? (*database)->RunScript("CREATE DATABASE " + name) : database.status(),
              absl::OkStatus());
    return server.Connection(name);
  }

  TestServer(const TestServer&) = delete;
  TestServer& operator=(const TestServer&) = delete;

 private:
  TestServer()
      // NOLINTNEXTLINE(cert-env33-c): the command has only paths of the tests' own.
      : keeper_(popen(
            absl::StrCat("PYTHONPATH='" JOBTOP_TESTS "' /usr/bin/python3 -B -m support.postgres ",
                         folder_.path().string())
                .c_str(),
            "we")) {
    for (const absl::Time until = absl::Now() + kTestPatience;
         absl::Now() < until && !std::filesystem::exists(folder_.path() / "ready");)
      absl::SleepFor(absl::Milliseconds(10));
  }
  ~TestServer() { pclose(keeper_); }

  std::string Connection(const std::string& name) const {
    return absl::StrCat("host=", folder_.path().string(), " user=jobtop dbname=", name);
  }

  ScratchFolder folder_;
  FILE* keeper_;
};

}  // namespace jobtop
