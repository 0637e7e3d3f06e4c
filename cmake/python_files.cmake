# Python, and the folders of its packages, where pip puts dlpack.h and NVIDIA's headers and libraries.
if(TILEWRIGHT_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.SABIModule)
else()
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -c "import sys; print(*filter(None, sys.path), sep=';', end='')"
                OUTPUT_VARIABLE python_folders COMMAND_ERROR_IS_FATAL ANY)
