"""Which libraries each program takes from the system, and which it carries within itself."""

import re

import pytest

from support.programs import BUILD, run

RPC_LIBRARIES = {"libgrpc", "libgrpc++", "libprotobuf", "libabsl_synchronization"}
# One function of each library, which the daemon needs and no header defines.
RPC_FUNCTIONS = (
    "grpc_init",
    "grpc::ServerBuilder::BuildAndStart()",
    "google::protobuf::MessageLite::SerializeAsString[abi:cxx11]() const",
    "::Mutex::Lock()",
)


def is_configured_with(pattern):
    return re.search(pattern, (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)


def needed(program):
    headers = run(["objdump", "--private-headers", program])
    assert headers.status == 0, headers
    return set(re.findall(r"NEEDED +(\S+)\.so", headers.out))


def test_daemon_takes_grpc_from_the_system_so_that_its_updates_apply(programs):
    if is_configured_with("^CMAKE_CXX_FLAGS:.*sanitize=thread"):
        pytest.skip("TSan needs the archives")
    assert needed(programs.jobtopd) >= RPC_LIBRARIES
    symbols = run(["nm", "--demangle", "--defined-only", programs.jobtopd]).out.splitlines()
    assert any(line.endswith(" main") for line in symbols)
    assert [line for line in symbols if line.endswith(RPC_FUNCTIONS)] == []


def test_client_and_hooks_load_none_of_grpc_so_that_they_start_at_once(programs):
    if not is_configured_with("^JOBTOP_STATIC_GRPC:BOOL=ON"):
        pytest.skip("this build has shared libraries throughout")
    names = needed(programs.jobtop)
    assert "libc" in names
    assert [name for name in names if re.match("lib(grpc|gpr|protobuf|absl)", name)] == []
    compiled = [hook for hook in programs.hooks.glob("*-*") if hook.name != "slurm-mail"]
    assert [needed(hook) for hook in compiled] == [set()] * 4
