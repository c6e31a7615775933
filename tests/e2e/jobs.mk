# What the tests of jobs need beside Kiln.

$(BUILD)/tests/faults.so: tests/e2e/faults.c
	@mkdir -p $(@D)
	@$(CC) -std=c11 -D_GNU_SOURCE -U_FORTIFY_SOURCE -O1 $(WARNINGS) -fPIC -shared -o $@ $< -ldl

# Unpacked and not installed, because installing the package would start a service.
build/nats/nats-server:
	@mkdir -p $(@D)
	@cd $(@D) && if command -v nats-server >/dev/null; then \
		ln -sf "$$(command -v nats-server)" nats-server; \
	else \
		apt-get download -qq -o APT::Sandbox::User="$$(id -un)" nats-server && \
		dpkg-deb -x nats-server_*.deb package && mv package/usr/*bin/nats-server . && \
		rm -rf package nats-server_*.deb; \
	fi

test-programs: $(BUILD)/tests/faults.so build/nats/nats-server
