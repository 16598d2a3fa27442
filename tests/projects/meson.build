project('users_project', 'c', 'cpp', 'fortran')
executable('pi', 'pi.c', dependencies: dependency('mpi', language: 'c', method: 'config-tool'))
executable('size', 'size.cpp', dependencies: dependency('mpi', language: 'cpp', method: 'config-tool'))
executable('ranks', 'ranks.f90', dependencies: dependency('mpi', language: 'fortran', method: 'config-tool'))
