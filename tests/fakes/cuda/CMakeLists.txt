# A simulated GPU, which tests find by putting this folder of the build on LD_LIBRARY_PATH.
#   FAKE_GPU_BYTES      How much memory it has.
#   FAKE_GPU_DUMP       A folder that receives each module's text, for ptxas to check.
#   FAKE_GPU_SERIAL     If set, a warp's threads run one by one. That is slow, but shows a missing bar.warp.sync.
#   FAKE_CUBLAS_STALLS  If set, cuBLASLt does not start.
set(CMAKE_C_VISIBILITY_PRESET hidden)
add_compile_options(-fno-math-errno -ftree-vectorize)

add_library(fake_cuda SHARED EXCLUDE_FROM_ALL driver.c instructions.c memory.c parse.c schedule.c)
target_link_libraries(fake_cuda PRIVATE Threads::Threads m)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

add_library(fake_cublas SHARED EXCLUDE_FROM_ALL cublas.c)
target_link_libraries(fake_cublas PRIVATE fake_cuda m)
set_target_properties(fake_cublas PROPERTIES OUTPUT_NAME cublasLt SOVERSION 13)
