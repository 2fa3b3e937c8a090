# The toolchain file of the preset `portable`: conda-forge's compiler, libraries and glibc 2.28.

set(JOBTOP_TOOLS $ENV{JOBTOP_TOOLS} CACHE PATH "The environment that scripts/package makes")
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES JOBTOP_TOOLS)
set(CMAKE_CXX_COMPILER ${JOBTOP_TOOLS}/bin/${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu-g++)
set(CMAKE_PREFIX_PATH ${JOBTOP_TOOLS})
set(CMAKE_IGNORE_PREFIX_PATH /usr /usr/local)
set(PKG_CONFIG_EXECUTABLE ${JOBTOP_TOOLS}/bin/pkg-config)
# Newer Abseil deprecates the only form of MutexLock that Debian's has.
set(CMAKE_CXX_FLAGS_INIT "-isystem ${JOBTOP_TOOLS}/include -Wno-deprecated-declarations")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-L${JOBTOP_TOOLS}/lib -Wl,--disable-new-dtags")
set(CMAKE_BUILD_RPATH ${JOBTOP_TOOLS}/lib)
