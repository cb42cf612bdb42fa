# For scripts/check-memory: the tests that take gigabytes, or that measure the process, and so suit no sanitizer.
file(GLOB own CONFIGURE_DEPENDS *.c)
add_executable(braze-heavy ${own} $<TARGET_OBJECTS:braze-tests>)
add_dependencies(braze-heavy braze-tests)
target_include_directories(braze-heavy PRIVATE ..)
target_link_libraries(braze-heavy PRIVATE $<TARGET_PROPERTY:braze-tests,LINK_LIBRARIES>)
