add_executable(braze-bench machine.c work.c worker.c)
target_link_libraries(braze-bench PRIVATE examples-common Threads::Threads)
# The peak needs fused multiply-adds, which the rest of the project forbids the compiler to make.
set_source_files_properties(machine.c PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
