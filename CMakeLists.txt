cmake_minimum_required(VERSION 3.24)
project(mner LANGUAGES CXX)

set(MNER_CUDA AUTO CACHE STRING "CUDA kernels: AUTO (if nvcc is found), ON, OFF or EMULATED")
option(MNER_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(MNER_STANDALONE "Build only check_engine, which needs no Python" OFF)
option(MNER_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${MNER_WERROR})

include(CheckCXXCompilerFlag)
include(CheckCXXSourceCompiles)
find_package(Threads REQUIRED)
if(NOT APPLE)  # there, a second OpenMP runtime beside torch's own aborts the process
  find_package(OpenMP COMPONENTS CXX)
endif()

include_directories(csrc)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra>")
if(MNER_SANITIZE)
  add_compile_options(-g1 -O1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

# All that runs on a CPU. It needs no Python, so it can be cross-compiled and tested alone.
# No link-time optimisation: it could move code between instruction sets.
add_library(mner_cpu STATIC
  csrc/core/dispatch.cpp
  csrc/engine/biasru.cpp
  csrc/engine/encoder.cpp
  csrc/engine/engine.cpp
  csrc/engine/features.cpp
  csrc/engine/head.cpp
  csrc/engine/layer.cpp
  csrc/engine/threads.cpp
  csrc/linear/kernels.cpp
  csrc/linear/linear.cpp)
target_link_libraries(mner_cpu PUBLIC Threads::Threads)

set(float_sources
  csrc/crf/cpu/partition.cpp
  csrc/crf/cpu/spans.cpp
  csrc/crf/cpu/viterbi.cpp
  csrc/inter_attention/cpu/backward.cpp
  csrc/inter_attention/cpu/forward.cpp
  csrc/layer_norm/cpu/forward.cpp
  csrc/linear/cpu/float32.cpp
  csrc/self_attention/cpu/forward.cpp
  csrc/sru/cpu/recurrence.cpp)
set(int8_sources csrc/linear/cpu/int8.cpp)

# Compiles sources for one instruction set, into a namespace of that name.
function(add_cpu_kernels isa sources)
  add_library(kernels_${isa} OBJECT ${sources})
  target_compile_definitions(kernels_${isa} PRIVATE MNER_ISA=${isa})
  target_compile_options(kernels_${isa} PRIVATE -ffp-contract=fast -fno-math-errno ${ARGN})
  if(OpenMP_CXX_FOUND)
    target_link_libraries(kernels_${isa} PUBLIC OpenMP::OpenMP_CXX)
  else()
    target_compile_options(kernels_${isa} PRIVATE -Wno-unknown-pragmas)
  endif()
  target_link_libraries(mner_cpu PRIVATE kernels_${isa})
endfunction()

add_cpu_kernels(baseline "${float_sources}")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  target_compile_definitions(mner_cpu PUBLIC MNER_X86)
  set(avx2 -mavx2 -mfma)
  set(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma)
  add_cpu_kernels(avx2 "${float_sources};${int8_sources}" ${avx2})
  add_cpu_kernels(avx512 "${float_sources};${int8_sources}" ${avx512})
  add_cpu_kernels(avx512_vnni ${int8_sources} ${avx512} -mavx512vnni)
  check_cxx_source_compiles([[int main() { asm("{vex} vpdpbusd %ymm0, %ymm0, %ymm0"); }]] assembles)
  check_cxx_compiler_flag(-mavxvnni has_avx_vnni_flag)
  if(assembles AND has_avx_vnni_flag)
    target_compile_definitions(mner_cpu PRIVATE MNER_AVX_VNNI)
    add_cpu_kernels(avx_vnni ${int8_sources} ${avx2} -mavxvnni)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_compile_definitions(mner_cpu PRIVATE MNER_NEON_DOT)
  add_cpu_kernels(neon_dot ${int8_sources} -march=armv8.2-a+dotprod)
endif()
if(NOT OpenMP_CXX_FOUND)
  message(WARNING "Without OpenMP, mner's kernels will run on one thread")
endif()

if(MNER_STANDALONE)
  add_executable(check_engine tests/engine/check_engine.cpp)
  target_link_libraries(check_engine PRIVATE mner_cpu)
  return()
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
set(binding_sources csrc/bindings.cpp csrc/engine/bindings.cpp csrc/text/bindings.cpp)
pybind11_add_module(_native NO_EXTRAS
  ${binding_sources}
  csrc/core/tensor.cpp
  csrc/crf/checks.cpp
  csrc/inter_attention/checks.cpp
  csrc/self_attention/checks.cpp
  csrc/sru/checks.cpp
  csrc/text/tokens.cpp
  csrc/text/word_trie.cpp)
target_link_libraries(_native PRIVATE mner_cpu)

# They do no arithmetic, and optimising pybind11's templates takes longer than all the kernels.
set_source_files_properties(${binding_sources} PROPERTIES
  COMPILE_OPTIONS $<IF:$<BOOL:${MNER_SANITIZE}>,-O0,-O1>)

set(cuda_sources
  csrc/crf/cuda/chain.cu
  csrc/cuda/runtime.cu
  csrc/inter_attention/cuda/attention.cu
  csrc/sru/cuda/recurrence.cu)

string(TOUPPER "${MNER_CUDA}" MNER_CUDA)
if(MNER_CUDA STREQUAL "AUTO")
  include(CheckLanguage)
  check_language(CUDA)
  set(MNER_CUDA OFF)
  if(CMAKE_CUDA_COMPILER)
    enable_language(CUDA)
    if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
      set(MNER_CUDA ON)
    else()
      message(WARNING "nvcc is older than CUDA 12, so mner is built for the CPU only")
    endif()
  endif()
endif()
if(MNER_CUDA STREQUAL "EMULATED")
  include(tests/ops/emulator/emulator.cmake)
elseif(MNER_CUDA)
  enable_language(CUDA)
  target_compile_options(_native PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--threads=0>)
  set_target_properties(_native PROPERTIES
    CUDA_STANDARD 17
    CUDA_ARCHITECTURES "80-real;90"  # machine code for both, and PTX for later GPUs
    CUDA_RUNTIME_LIBRARY Static)  # so that the module still loads where there is no driver
endif()
if(MNER_CUDA)
  target_sources(_native PRIVATE ${cuda_sources})
  target_compile_definitions(_native PRIVATE MNER_CUDA)
endif()
