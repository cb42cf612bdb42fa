pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

if(BRAZE_SANITIZE MATCHES fuzzer)
  add_compile_options(-fno-sanitize=fuzzer-no-link) # Only the library's coverage counts.
  add_subdirectory(fuzz EXCLUDE_FROM_ALL)
endif()

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS suite/*.c support/*.c)
add_executable(braze-tests ${test_sources})
target_link_libraries(braze-tests PRIVATE mlxc PkgConfig::CMOCKA PkgConfig::JANSSON Threads::Threads m)
target_include_directories(braze-tests PRIVATE .)
target_compile_definitions(braze-tests PRIVATE TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data/")
# A test cannot make a cgroup, so cgroup.c gives made-up files to a copy of their reader.
set(cgroup_reader ${PROJECT_SOURCE_DIR}/src/base/cgroup.c)
target_sources(braze-tests PRIVATE ${cgroup_reader})
set_property(SOURCE suite/base/cgroup.c ${cgroup_reader} APPEND PROPERTY INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/src)
# Libraries that braze must refuse. Each one's path is a macro: WIDE_LAPACK, OTHER_MPI, STALLED_CUBLAS.
foreach(fake wide_lapack other_mpi stalled_cublas)
  add_library(${fake} MODULE fakes/${fake}.c)
  add_dependencies(braze-tests ${fake})
  string(TOUPPER ${fake} macro)
  set_property(SOURCE suite/cpu/lapack.c suite/distributed/distributed.c suite/distributed/launchers.c
               suite/cuda/gpu_driver.c APPEND PROPERTY COMPILE_DEFINITIONS ${macro}="$<TARGET_FILE:${fake}>")
endforeach()
target_link_options(stalled_cublas PRIVATE LINKER:-soname,libcublasLt.so.13)
add_test(NAME braze-tests COMMAND braze-tests)

# For scripts/check-rules. It looks inside the library, so it is linked from the library's objects.
add_executable(braze-rules EXCLUDE_FROM_ALL rules/main.c $<TARGET_OBJECTS:mlxc>)
add_dependencies(braze-rules mlxc)
target_include_directories(braze-rules PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(braze-rules PRIVATE $<TARGET_PROPERTY:mlxc,LINK_LIBRARIES>)
set_property(TARGET braze-rules PROPERTY INTERPROCEDURAL_OPTIMIZATION_RELEASE ${link_whole})

add_subdirectory(arguments)
add_subdirectory(fakes/cuda)
add_subdirectory(faults EXCLUDE_FROM_ALL)
add_subdirectory(heavy EXCLUDE_FROM_ALL)
