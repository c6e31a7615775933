$(BENCH)/libsockets.so: tests/bench/sockets.c tests/bench/sockets.h $(BUILD)/libkiln-client.a
	@mkdir -p $(@D)
	@$(CC) $(KILN_CPPFLAGS) $(KILN_CFLAGS) -O2 -shared -o $@ $< $(BUILD)/libkiln-client.a

bench-programs: $(BENCH)/libsockets.so
