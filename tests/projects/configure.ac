AC_INIT([users_project], [1])
AC_PROG_CC([mpicc])
AC_PROG_CXX([mpicxx])
AC_CHECK_HEADER([mpi.h], [], [AC_MSG_ERROR([no mpi.h])])
AC_CHECK_FUNC([MPI_Init], [], [AC_MSG_ERROR([no MPI_Init])])
AC_CHECK_FUNC([MPI_No_such_call], [AC_MSG_ERROR([every function is found])])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
