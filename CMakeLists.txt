cmake_minimum_required(VERSION 3.16)
project(braze VERSION 0.1.0 LANGUAGES C)

option(BRAZE_TESTS "Build the tests, which need cmocka and Jansson" OFF)
option(BRAZE_PYTHON "Build the Python module in place of the shared library" OFF)
option(BRAZE_WERROR "Treat warnings as errors" OFF)
option(BRAZE_LTO "Optimise across files, which makes each rebuild slower" ON)
set(BRAZE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2 -g")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# No contraction: an op must round the same way wherever it runs.
add_compile_options(-Wall -Wextra -Wshadow -Wno-unused-parameter -ffp-contract=off
                    -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_compile_definitions(_GNU_SOURCE)
# The kernels' vectors never cross a call between files, so it does not matter how they would be passed.
add_compile_options(-Wno-psabi)
if(BRAZE_WERROR)
  add_compile_options(-Werror)
endif()
if(BRAZE_SANITIZE)
  add_compile_options(-fsanitize=${BRAZE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -O1)
  add_link_options(-fsanitize=${BRAZE_SANITIZE})
  add_compile_definitions(BRAZE_NO_UNROLLING) # With checks, the unrolled kernels take many minutes to compile.
  if(CMAKE_C_COMPILER_ID STREQUAL "GNU") # Its manual warns that sanitizers make this warning unreliable.
    add_compile_options(-Wno-maybe-uninitialized)
  endif()
  if(NOT BRAZE_SANITIZE STREQUAL thread) # Which should see how memory is pooled and passed between threads.
    add_compile_definitions(BRAZE_SANITIZED)
  endif()
endif()

include(cmake/dependencies.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
if(BRAZE_PYTHON)
  add_library(mlxc OBJECT ${sources})
  set_property(TARGET mlxc PROPERTY POSITION_INDEPENDENT_CODE ON)
else()
  add_library(mlxc SHARED ${sources})
endif()
target_include_directories(mlxc PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE src ${ZIP_INCLUDE_DIRS})
target_compile_options(mlxc PRIVATE -fno-math-errno -fno-strict-aliasing -fno-semantic-interposition -ftree-vectorize -fno-plt)
target_link_libraries(mlxc PRIVATE PkgConfig::SLEEF PkgConfig::YAJL PkgConfig::ZLIB Threads::Threads m ${CMAKE_DL_LIBS})
# nodelete: the pool's threads outlive a dlclose.
target_link_options(mlxc PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/capi/exports.map
                    LINKER:-Bsymbolic LINKER:-z,nodelete)

# Building and planning a graph is thousands of small calls, which inlining across files makes much cheaper.
include(CheckIPOSupported)
check_ipo_supported(RESULT can_link_whole)
set(link_whole OFF)
if(can_link_whole AND BRAZE_LTO AND NOT BRAZE_SANITIZE)
  set(link_whole ON)
endif()
set_property(TARGET mlxc PROPERTY INTERPROCEDURAL_OPTIMIZATION_RELEASE ${link_whole})

# GCC clears and copies small structs with `rep` instructions, which are slow to start.
if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(strategy "vector_loop:512:noalign,libcall:-1:noalign")
  set(tuning -mmemset-strategy=${strategy} -mmemcpy-strategy=${strategy})
  list(APPEND tuning -mtls-dialect=gnu2) # Thread-local data without a full call.
  target_compile_options(mlxc PRIVATE ${tuning})
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(mlxc PRIVATE -mprfchw) # Prefetching for a write. Older processors ignore it.
  # Only these files may use AVX2 or AVX-512, and they are entered only after the processor is known to have it.
  file(GLOB_RECURSE avx2_sources CONFIGURE_DEPENDS src/cpu/*_avx2.c)
  file(GLOB_RECURSE avx512_sources CONFIGURE_DEPENDS src/cpu/*_avx512.c)
  set_property(SOURCE ${avx2_sources} ${avx512_sources} PROPERTY COMPILE_OPTIONS -mavx2 -mfma -mf16c)
  set_property(SOURCE ${avx512_sources} APPEND PROPERTY COMPILE_OPTIONS
               -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
  set_property(SOURCE ${avx2_sources} PROPERTY COMPILE_DEFINITIONS SIMD_AVX2)
  set_property(SOURCE ${avx512_sources} PROPERTY COMPILE_DEFINITIONS SIMD_AVX512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  file(GLOB_RECURSE neon_sources CONFIGURE_DEPENDS src/cpu/*_neon.c)
  set_property(SOURCE ${neon_sources} PROPERTY COMPILE_DEFINITIONS SIMD_NEON)
  # GCC moves loads up before it allocates registers, and then has to spill a tile's sums.
  if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    set_property(SOURCE ${neon_sources} PROPERTY COMPILE_OPTIONS -fno-schedule-insns)
  endif()
endif()

# The check of pointers objects to offsets from null: the end of every empty list, and a loop's positions.
if(BRAZE_SANITIZE MATCHES undefined)
  target_compile_options(mlxc PRIVATE -fno-sanitize=pointer-overflow)
endif()

# A fuzzer learns nothing from the comparisons in the kernels' loops, and tracing them would take most of the time.
if(BRAZE_SANITIZE MATCHES fuzzer)
  file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS src/cpu/*.c src/kernel/*.c)
  set_property(SOURCE ${kernel_sources} APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize-coverage=trace-cmp)
endif()

if(BRAZE_PYTHON)
  add_subdirectory(bindings/python)
  return()
endif()

include(cmake/static.cmake)
include(cmake/install.cmake)

foreach(folder examples bench ollama)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder} EXCLUDE_FROM_ALL)
  endif()
endforeach()
if(BRAZE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
