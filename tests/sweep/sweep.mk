# kilnd, with calls that a test can make fail.
FAILING_CALLS := malloc calloc realloc reallocarray aligned_alloc strdup strndup mmap munmap mprotect \
	pthread_create write fsync fdatasync syncfs mkdirat rename renameat renameat2 clock_gettime

$(BUILD)/tests/kilnd-failing: $(call objects,tests/sweep/failing_calls.c $(call sources,daemon/json)) \
		$(SERVER_OBJECTS) $(FILTER_OBJECTS) $(CLIENT_OBJECTS) $(BUILD)/libkiln.a
	@mkdir -p $(@D)
	@$(LINK) $(FAILING_CALLS:%=-Wl,--wrap=%) $(SERVER_LIBS) -lresolv -lnats $(KILN_LIBS)

test-programs: $(BUILD)/tests/kilnd-failing
