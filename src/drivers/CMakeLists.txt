target_sources(treadle_objects PRIVATE discover.cpp)
