! Fortran's side of attributes.c, which numbers communicators 0, datatypes 1 and windows 2.
module attributes
    use, intrinsic :: iso_c_binding
    use mpi
    implicit none
    integer(c_intptr_t), bind(C) :: deleted_value, deleted_state
    integer :: ierror
contains
    subroutine put_integer(comm, key, value) bind(C)
        integer(c_int), value :: comm, key, value
        call MPI_ATTR_PUT(comm, key, value, ierror)
    end subroutine

    integer(c_int) function get_integer(comm, key) bind(C)
        integer(c_int), value :: comm, key
        ! A call that wrote a whole address would reach the second.
        integer :: values(2)
        logical :: found
        values = 55
        call MPI_ATTR_GET(comm, key, values(1), found, ierror)
        if (.not. found .or. values(2) /= 55) error stop 'MPI_ATTR_GET'
        get_integer = values(1)
    end function

    subroutine put_address(kind, object, key, value) bind(C)
        integer(c_int), value :: kind, object, key
        integer(c_intptr_t), value :: value
        if (kind == 0) call MPI_COMM_SET_ATTR(object, key, value, ierror)
        if (kind == 1) call MPI_TYPE_SET_ATTR(object, key, value, ierror)
        if (kind == 2) call MPI_WIN_SET_ATTR(object, key, value, ierror)
    end subroutine

    integer(c_intptr_t) function get_address(kind, object, key) bind(C)
        integer(c_int), value :: kind, object, key
        logical :: found
        if (kind == 0) call MPI_COMM_GET_ATTR(object, key, get_address, found, ierror)
        if (kind == 1) call MPI_TYPE_GET_ATTR(object, key, get_address, found, ierror)
        if (kind == 2) call MPI_WIN_GET_ATTR(object, key, get_address, found, ierror)
        if (.not. found) error stop 'no attribute'
    end function

    integer(c_int) function fortran_key(which) bind(C)
        integer(c_int), value :: which
        integer, parameter :: keys(*) = [MPI_TAG_UB, MPI_IO, MPI_WIN_DISP_UNIT, MPI_WIN_SIZE, MPI_WIN_BASE]
        fortran_key = keys(which)
    end function

    integer(c_int) function make_integer_key(state) bind(C) result(key)
        integer(c_int), value :: state
        call MPI_KEYVAL_CREATE(copy_integer, delete_integer, key, state, ierror)
    end function

    integer(c_int) function make_address_key(kind, state) bind(C) result(key)
        integer(c_int), value :: kind
        integer(c_intptr_t), value :: state
        if (kind == 0) call MPI_COMM_CREATE_KEYVAL(copy_address, delete_address, key, state, ierror)
        if (kind == 1) call MPI_TYPE_CREATE_KEYVAL(copy_address, delete_address, key, state, ierror)
        if (kind == 2) call MPI_WIN_CREATE_KEYVAL(copy_address, delete_address, key, state, ierror)
    end function

    subroutine copy_integer(comm, key, state, value, copy, keep, code)
        integer :: comm, key, state, value, copy, code
        logical :: keep
        copy = value + state
        keep = value == get_integer(comm, key)
        code = MPI_SUCCESS
    end subroutine

    subroutine copy_address(object, key, state, value, copy, keep, code)
        integer :: object, key, code
        integer(MPI_ADDRESS_KIND) :: state, value, copy
        logical :: keep
        copy = value + state
        keep = value == get_address(merge(0, 1, object == MPI_COMM_WORLD), object, key)
        code = MPI_SUCCESS
    end subroutine

    subroutine delete_integer(comm, key, value, state, code)
        integer :: comm, key, value, state, code
        deleted_value = value
        deleted_state = state
        code = MPI_SUCCESS
    end subroutine

    subroutine delete_address(object, key, value, state, code)
        integer :: object, key, code
        integer(MPI_ADDRESS_KIND) :: value, state
        deleted_value = value
        deleted_state = state
        code = MPI_SUCCESS
    end subroutine
end module
