#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <set>

#include "jobtop/probe/probe.pb.h"

namespace jobtop {

// Names the places at `offsets` in a module of process `pid`. Call it only as that process's owner.
// It passes `publish` the functions from the symbol table first. Debug information can take far
// longer to read, so the lines and the inlined functions come with a second call.
void NamePlaces(pid_t pid, const probe::Module& module, const std::set<uint64_t>& offsets,
                const std::function<void(const probe::Names&)>& publish);

}  // namespace jobtop
