! What a shim must convert, through mpif.h, or with MODULE defined through `use mpi`.
! LACKS_ macros leave out what another MPI does not declare.
module bindings
#ifdef MODULE
    use mpi
    implicit none
#else
    implicit none
    include 'mpif.h'
#endif
    integer :: e, rank, ranks, barriers = 0, handled = 0
contains
    subroutine expect(holds, what)
        logical :: holds
        character(*) :: what
        if (.not. holds) error stop what
    end subroutine

    subroutine run_fortran() bind(C)
        call MPI_COMM_RANK(MPI_COMM_WORLD, rank, e)
        call MPI_COMM_SIZE(MPI_COMM_WORLD, ranks, e)
        call sentinels()
        call strings()
        call indices()
        call arrays_of_handles()
        call callbacks()
        call sizes()
        call MPI_BARRIER(MPI_COMM_WORLD, e)
        call expect(barriers == 1, 'profiling')
    end subroutine

    subroutine sentinels()
        integer, volatile :: total
        integer :: absolute, graph, sources, destinations
        integer(MPI_ADDRESS_KIND) :: address(1)
        logical :: weighted
        total = 1
        call MPI_ALLREDUCE(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
        call expect(total == ranks, 'MPI_IN_PLACE')
        total = rank
        call MPI_GET_ADDRESS(total, address(1), e)
        call MPI_TYPE_CREATE_STRUCT(1, [1], address, [MPI_INTEGER], absolute, e)
        call MPI_TYPE_COMMIT(absolute, e)
        call MPI_BCAST(MPI_BOTTOM, 1, absolute, 1, MPI_COMM_WORLD, e)
        call expect(total == 1, 'MPI_BOTTOM')
        call MPI_TYPE_FREE(absolute, e)
        call expect(absolute == MPI_DATATYPE_NULL, 'a freed handle')
        call MPI_DIST_GRAPH_CREATE_ADJACENT(MPI_COMM_WORLD, 1, [rank], MPI_UNWEIGHTED, 1, [rank], &
            MPI_UNWEIGHTED, MPI_INFO_NULL, .false., graph, e)
        call MPI_DIST_GRAPH_NEIGHBORS_COUNT(graph, sources, destinations, weighted, e)
        call expect(.not. weighted, 'MPI_UNWEIGHTED')
        call expect_ignored_statuses(MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE)
    end subroutine

    subroutine strings()
        character(MPI_MAX_OBJECT_NAME) :: name
        character(8) :: value
        integer :: info, length
        logical :: found
        call MPI_COMM_SET_NAME(MPI_COMM_SELF, ' a name  ', e)
        name = repeat('x', len(name))
        call MPI_COMM_GET_NAME(MPI_COMM_SELF, name, length, e)
        call expect(name == ' a name' .and. length == 7, 'a name')
        call MPI_INFO_CREATE(info, e)
        call MPI_INFO_SET(info, ' key ', '  a value ', e)
        call MPI_INFO_GET(info, 'key', 3, value, found, e)
        call expect(found .and. value == 'a v', 'a value that is cut short')
#ifndef LACKS_MPI_4
        length = 4
        call MPI_INFO_GET_STRING(info, 'key', length, value, found, e)
        call expect(value == 'a va' .and. length == 7, 'the length of a value')
        call MPI_INFO_GET_STRING(info, 'other', length, value, found, e)
        call expect(.not. found .and. value == 'a va' .and. length == 7, 'a missing value')
#endif
    end subroutine

    subroutine indices()
        integer :: requests(3), statuses(MPI_STATUS_SIZE, 3), done(3), count, index
        requests = MPI_REQUEST_NULL
        call MPI_IRECV(count, 0, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, requests(3), e)
        call MPI_SEND(count, 0, MPI_INTEGER, rank, 9, MPI_COMM_WORLD, e)
        call MPI_WAITSOME(3, requests, count, done, statuses, e)
        call expect(count == 1 .and. done(1) == 3 .and. requests(3) == MPI_REQUEST_NULL, 'indices')
        call expect(statuses(MPI_SOURCE, 1) == rank .and. statuses(MPI_TAG, 1) == 9, 'a status')
        call MPI_ISEND(count, 0, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD, requests(1), e)
        call MPI_WAITANY(3, requests, index, MPI_STATUS_IGNORE, e)
        call expect(index == 1, 'an index')
        call MPI_WAITANY(3, requests, index, MPI_STATUS_IGNORE, e)
        call expect(index == MPI_UNDEFINED .and. all(MPI_STATUS_IGNORE == 0), 'no index')
    end subroutine

    subroutine arrays_of_handles()
        integer :: ring, i, sent(2), got(ranks), ones(ranks), types(ranks)
        integer(MPI_ADDRESS_KIND), parameter :: offsets(2) = [0, 4]
        ones = 1
        types = MPI_INTEGER
        got = rank
        call MPI_ALLTOALLW(MPI_IN_PLACE, [0], [0], [MPI_DATATYPE_NULL], got, ones, &
            [(4 * i, i = 0, ranks - 1)], types, MPI_COMM_WORLD, e)
        call expect(all(got == [(i, i = 0, ranks - 1)]), 'all-to-all w')
        call MPI_CART_CREATE(MPI_COMM_WORLD, 1, [ranks], [.true.], .false., ring, e)
        sent = rank
        call MPI_NEIGHBOR_ALLTOALLW(sent, ones, offsets, types, got, ones, offsets, types, ring, e)
        call expect(all(got(:2) == modulo([rank - 1, rank + 1], ranks)), 'neighbours')
    end subroutine

    subroutine callbacks()
        integer :: op, handler, file, value
        integer(MPI_OFFSET_KIND), parameter :: start = 0
#if defined MODULE && defined LACKS_DECLARATIONS
        external :: MPI_CONVERSION_FN_NULL
#endif
        call MPI_OP_CREATE(append_digit, .false., op, e)
        call MPI_ALLREDUCE(rank + 1, value, 1, MPI_INTEGER, op, MPI_COMM_WORLD, e)
        call expect(value == 123, 'an operation')
        call MPI_COMM_CREATE_ERRHANDLER(note_error, handler, e)
        call MPI_COMM_SET_ERRHANDLER(MPI_COMM_SELF, handler, e)
        call MPI_SEND(value, 1, MPI_INTEGER, 5, 0, MPI_COMM_SELF, e)
        call expect(handled == MPI_ERR_RANK .and. e /= MPI_SUCCESS, 'an error handler')

        call MPI_REGISTER_DATAREP('offset', MPI_CONVERSION_FN_NULL, add_state, four_bytes, 20_MPI_ADDRESS_KIND, e)
        call MPI_FILE_OPEN(MPI_COMM_SELF, 'bindings.' // achar(48 + rank) // '  ', &
            MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, file, e)
        call MPI_FILE_SET_VIEW(file, start, MPI_INTEGER, MPI_INTEGER, 'offset', MPI_INFO_NULL, e)
        call MPI_FILE_WRITE_AT(file, start, value, 1, MPI_INTEGER, MPI_STATUS_IGNORE, e)
        call MPI_FILE_READ_AT(file, start, value, 1, MPI_INTEGER, MPI_STATUS_IGNORE, e)
        call MPI_FILE_CLOSE(file, e)
        call expect(value == 143 .and. file == MPI_FILE_NULL, 'a data representation')
    end subroutine

    subroutine append_digit(input, inout, count, datatype)
        integer :: count, datatype, input(count), inout(count)
        call expect(datatype == MPI_INTEGER, "an operation's datatype")
        inout = input * merge(10, 100, inout < 10) + inout
    end subroutine

    subroutine note_error(comm, code)
        integer :: comm, code
        if (comm == MPI_COMM_SELF) call MPI_ERROR_CLASS(code, handled, e)
    end subroutine

    subroutine add_state(user, datatype, count, file, position, state, code)
        integer :: datatype, count, user(*), file(count), code
        integer(MPI_OFFSET_KIND) :: position
        integer(MPI_ADDRESS_KIND) :: state
        file = user(position + 1:position + count) + int(state)
        code = merge(MPI_SUCCESS, MPI_ERR_TYPE, datatype == MPI_INTEGER)
    end subroutine

    subroutine four_bytes(datatype, extent, state, code)
        integer :: datatype, code
        integer(MPI_ADDRESS_KIND) :: extent, state
        extent = 4
        code = merge(MPI_SUCCESS, MPI_ERR_TYPE, datatype == MPI_INTEGER .and. state == 20)
    end subroutine

    subroutine sizes()
        integer :: bytes(3), matched, parameterized
#ifdef LACKS_DECLARATIONS
        bytes(:2) = [2, 16]
#else
        call MPI_SIZEOF(1_2, bytes(1), e)
        call MPI_SIZEOF([(1d0, 0d0)], bytes(2), e)
#endif
        call MPI_TYPE_MATCH_SIZE(MPI_TYPECLASS_COMPLEX, bytes(2), matched, e)
        call MPI_TYPE_CREATE_F90_REAL(10, MPI_UNDEFINED, parameterized, e)
        call MPI_TYPE_SIZE(parameterized, bytes(3), e)
        call expect(all(bytes == [2, 16, 8]) .and. matched == MPI_COMPLEX16, 'sizes')
    end subroutine
end module

subroutine MPI_BARRIER(comm, ierror)
    use bindings, only: barriers
    integer :: comm, ierror
    barriers = barriers + 1
    call PMPI_BARRIER(comm, ierror)
end subroutine
