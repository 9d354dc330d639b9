# Compiles the real CUDA sources as C++, against the stand-in runtime in this folder.
set_source_files_properties(${cuda_sources} PROPERTIES
  LANGUAGE CXX COMPILE_OPTIONS -Wno-unknown-pragmas)
target_sources(_native PRIVATE ${CMAKE_CURRENT_LIST_DIR}/scheduler.cpp)
target_include_directories(_native BEFORE PRIVATE ${CMAKE_CURRENT_LIST_DIR})
