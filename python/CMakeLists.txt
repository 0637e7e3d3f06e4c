# dlpack.h comes from apache-tvm-ffi, which the build requires, or from PyTorch where nothing can be installed.
find_path(DLPACK_FOLDER dlpack.h HINTS ${python_folders} PATH_SUFFIXES tvm_ffi/include/dlpack torch/include/ATen
          NO_DEFAULT_PATH REQUIRED)

file(GLOB extension_sources CONFIGURE_DEPENDS ext/*.c)
python_add_library(_core MODULE USE_SABI 3.11 WITH_SOABI ${extension_sources})
target_include_directories(_core SYSTEM PRIVATE ${DLPACK_FOLDER})
target_link_libraries(_core PRIVATE tilewright_static)
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)

if(SKBUILD)
  install(TARGETS _core DESTINATION tilewright)
  install(TARGETS tilewright_cli DESTINATION tilewright/bin)
endif()
