// Runs that are read one at a time, since there can be more of them than fit in memory.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// A list whose items may have to be loaded. An item can be read any number of times, and stays
// valid while the caller holds it.
template <typename Item>
struct ListReader {
  size_t size = 0;
  std::function<std::shared_ptr<const Item>(size_t index)> at;

  void ForEach(const std::function<void(const Item&)>& visit) const {
    for (size_t index = 0; index < size; ++index) visit(*at(index));
  }
};

using RunReader = ListReader<v1::Run>;

// Reads a list that is in memory. The list must outlive the reader.
template <typename Item>
ListReader<Item> ReaderOf(const std::vector<Item>& items) {
  return {items.size(), [&items](size_t index) {
            return std::shared_ptr<const Item>(std::shared_ptr<void>(), &items[index]);
          }};
}

}  // namespace jobtop
