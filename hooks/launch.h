#pragma once

namespace jobtop {

// Runs `jobtop epilogue` from this installation, with its output on `fd` and without the variables
// that choose libraries. It returns within 3 s, whatever happens.
void LaunchEpilogue(int fd);

}  // namespace jobtop
