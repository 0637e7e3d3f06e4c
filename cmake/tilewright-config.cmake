# Gives tilewright::tilewright (shared) and tilewright::tilewright_static. The static one needs C enabled.
include(CMakeFindDependencyMacro)
if(CMAKE_C_COMPILER_LOADED)
  find_dependency(Threads)
  find_dependency(OpenMP COMPONENTS C)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/tilewright-targets.cmake)
