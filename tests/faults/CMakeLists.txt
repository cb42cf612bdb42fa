# For scripts/check-faults. The suite's subjects are linked in for the uses that they add to the catalogue.
file(GLOB own CONFIGURE_DEPENDS *.c)
file(GLOB support CONFIGURE_DEPENDS ../support/*.c)
# The support is compiled again, and the copy of the cgroup reader would clash with the library's own.
set(left_out "/(support/[^/]*|cgroup[.]c[.]o)$")
add_executable(braze-faults ${own} ${support} "$<FILTER:$<TARGET_OBJECTS:braze-tests>,EXCLUDE,${left_out}>")
target_compile_definitions(braze-faults PRIVATE TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data/")
add_dependencies(braze-faults braze-tests)
target_include_directories(braze-faults PRIVATE .. ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(braze-faults PRIVATE $<TARGET_PROPERTY:braze-tests,LINK_LIBRARIES> ${CMAKE_DL_LIBS})
set_source_files_properties(${support} PROPERTIES COMPILE_DEFINITIONS
                            "malloc=real_malloc;calloc=real_calloc;realloc=real_realloc")

# To empty the library's caches it must see them, which takes objects that are not optimised across files.
if(BRAZE_SANITIZE)
  target_sources(braze-faults PRIVATE $<TARGET_OBJECTS:mlxc>)
  target_link_libraries(braze-faults PRIVATE $<TARGET_PROPERTY:mlxc,LINK_LIBRARIES>)
  target_link_options(braze-faults PRIVATE LINKER:--wrap=bz_cache_store,--wrap=bz_cache_store_hashed)
endif()
