#pragma once

#include <gtest/gtest.h>

#include <fstream>

#include "jobtop/v1/archive_service.pb.h"

namespace jobtop {

// The parts and facts of real jobs with full timelines.
inline const v1::PushRequest& LabRecords() {
  static const auto* const kRecords = [] {
    auto* records = new v1::PushRequest;
    std::ifstream file(JOBTOP_FIXTURES "/../../benchmarks/lab_records.binpb", std::ios::binary);
    EXPECT_TRUE(file && records->ParseFromIstream(&file));
    return records;
  }();
  return *kRecords;
}

}  // namespace jobtop
