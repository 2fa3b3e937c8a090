// What `jobtop doctor` prints.
#pragma once

#include <string>
#include <vector>

#include "jobtop/v1/diagnosis.pb.h"

namespace jobtop {

// Collects the doctor's findings. A finding that several hosts share is shown once, with their
// names.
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

  std::vector<Entry> entries_;  // The entries of one check are kept next to each other.
};

}  // namespace jobtop
