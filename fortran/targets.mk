# The Fortran libraries: shims from cargo, linked with what gfortran makes of the modules.
FORTRAN = $(BUILD)/fortran
ifeq ($(origin FC),default)
FC = gfortran
endif

.PHONY: fortran fortran-libraries

# Run after cargo, in a make of its own that sees the dates of what cargo built.
fortran:
	@if $(FC) --version 2> /dev/null | grep -q 'GNU Fortran'; then \
	    $(MAKE) --no-print-directory -s fortran-libraries; \
	else \
	    echo "FC is '$(FC)', which does not run gfortran: the Fortran libraries, mpif.h, the modules and mpifort are left out"; \
	fi

fortran-libraries: $(FORTRAN)/mpich/library.so $(FORTRAN)/openmpi/library.so

$(FORTRAN)/mpich/library.so: SONAME = libmpifort.so.12
$(FORTRAN)/mpich/library.so: $(BUILD)/libmpi.so
$(FORTRAN)/mpich/modules.o: $(wildcard fortran/mpich/*.inc fortran/mpich/*.h)
$(FORTRAN)/openmpi/library.so: SONAME = libmpi_mpifh.so.40
$(FORTRAN)/openmpi/library.so: $(BUILD)/libmpi_openmpi.so
$(FORTRAN)/openmpi/modules.o:

$(FORTRAN)/%/modules.o: fortran/%/modules.F90 fortran/handles.h
	mkdir -p $(@D)
	$(FC) -c -O1 -fPIC -ffree-line-length-none -J $(@D) -o $@ $<

$(FORTRAN)/%/library.so: $(BUILD)/libfortran_%.a $(FORTRAN)/%/modules.o fortran/exports.map
	$(FC) -shared -o $@ -Wl,-soname,$(SONAME),-rpath,'$$ORIGIN',--enable-new-dtags \
	    -Wl,--version-script=fortran/exports.map,--gc-sections,--as-needed,--strip-debug,-z,defs \
	    -Wl,--whole-archive $< -Wl,--no-whole-archive $(filter %.o %.so,$^)

.PHONY: conformance-languages bench-fortran

conformance-languages:
	tests/with-tools $(MAKE) all
	tests/with-tools compat-tests/conformance.py --against cohort f77 f90 f08 errors $(ARGS)
	tests/with-tools compat-tests/conformance.py --against debian-mpich f77 f90 f08 cxx errors $(ARGS)

bench-fortran: all
	target/prefix/bin/mpicc -O2 -c -o target/round-trip.o benches/fortran/round_trip.c
	target/prefix/bin/mpifort -O2 -w -o target/round-trip target/round-trip.o benches/fortran/interfaces.f90
	target/prefix/bin/mpiexec -n 2 -bind-to core target/round-trip
