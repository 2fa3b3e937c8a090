#include "model/advice/runtime_kinds.h"

#include "collectors/procfs/runtime.h"

namespace jobtop {

RuntimeKind KindOfRuntime(const v1::Runtime& runtime) {
  if (runtime.name() == kJava) return RuntimeKind::kPlainJava;
  if (runtime.name() == kIsolatedJava) return RuntimeKind::kCleanEnvironmentJava;
  if (runtime.name() == kJavaWithOptionsFile) return RuntimeKind::kOptionsFileJava;
  return RuntimeKind::kOther;
}

bool IsJava(const v1::Runtime& runtime) { return KindOfRuntime(runtime) != RuntimeKind::kOther; }

}  // namespace jobtop
