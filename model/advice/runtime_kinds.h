// The kinds of language runtime that advice on memory treats differently.
#pragma once

#include "jobtop/v1/part.pb.h"

namespace jobtop {

enum class RuntimeKind {
  kPlainJava,             // A JVM whose heap a line in the job's script can set.
  kCleanEnvironmentJava,  // A JVM that does not get the job's environment variables.
  kOptionsFileJava,       // A JVM whose heap may be set in a file that the daemon does not read.
  kOther,  // Any other runtime that sizes its heap from the memory limit, such as Node.js.
};

// The API and stored records carry a runtime's kind in its name. No other code of the model
// interprets that name.
RuntimeKind KindOfRuntime(const v1::Runtime& runtime);

// True for every kind of JVM.
bool IsJava(const v1::Runtime& runtime);

}  // namespace jobtop
