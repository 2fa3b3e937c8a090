// What `jobtop doctor` prints.
#pragma once

#include <string>
#include <vector>

#include "jobtop/v1/diagnosis.pb.h"

namespace jobtop {

// The findings on some hosts. Those that are alike are shown once.
class Diagnoses {
 public:
  void Add(const std::string& host, const v1::Diagnosis& diagnosis);

  size_t Count(v1::Severity severity) const;
  std::string AsText() const;
  std::string AsJson() const;

 private:
  struct Entry {
    v1::Diagnosis diagnosis;
    std::vector<std::string> hosts;
  };

  std::vector<Entry> entries_;  // Those of one check are together.
};

}  // namespace jobtop
