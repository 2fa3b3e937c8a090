// Linked into every program of the tsan preset, since tests start some with no environment.

// TSan sees Debian's gRPC call libc, but not the atomics by which it orders those calls.
// NOLINTNEXTLINE(*-reserved-identifier,*-identifier-naming,cert-dcl*)
extern "C" const char* __tsan_default_options() { return "ignore_interceptors_accesses=1"; }
