#include "daemon/archive/engines/libpq.h"

#include <dlfcn.h>

#include "absl/strings/str_cat.h"

namespace jobtop {
namespace {

absl::Status LibpqFailure() {
  return absl::FailedPreconditionError(absl::StrCat(
      "archive.database needs PostgreSQL's client library (",
      dlerror(),  // NOLINT(concurrency-mt-unsafe): glibc has one message for each thread.
      "); install the package libpq5, or libpq"));
}

absl::StatusOr<const Libpq*> OpenLibpq() {
  void* library = dlopen("libpq.so.5", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return LibpqFailure();
  static Libpq functions;
#define JOBTOP_FIND(name)                                                             \
  functions.name = reinterpret_cast<decltype(functions.name)>(dlsym(library, #name)); \
  is_whole = is_whole && functions.name != nullptr;
  bool is_whole = true;
  JOBTOP_LIBPQ_FUNCTIONS(JOBTOP_FIND)
#undef JOBTOP_FIND
  if (!is_whole)
    return absl::FailedPreconditionError("libpq.so.5 is too old; install version 12 or later");
  return &functions;
}

}  // namespace

absl::StatusOr<const Libpq*> Libpq::Load() {
  static const auto* const kLoaded = new absl::StatusOr<const Libpq*>(OpenLibpq());
  return *kLoaded;
}

}  // namespace jobtop
