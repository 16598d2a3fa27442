project('users_project', 'c', 'cpp')
executable('pi', 'pi.c', dependencies: dependency('mpi', language: 'c', method: 'config-tool'))
executable('size', 'size.cpp', dependencies: dependency('mpi', language: 'cpp', method: 'config-tool'))
