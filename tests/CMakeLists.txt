pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB test_sources CONFIGURE_DEPENDS *.c support/*.c)
add_executable(braze-tests ${test_sources})
target_link_libraries(braze-tests PRIVATE mlxc PkgConfig::CMOCKA Threads::Threads m)
add_test(NAME braze-tests COMMAND braze-tests)
