$(BUILD)/tests/compat-%-client: $(BUILD)/obj/tests/compat/%/client.o $(BUILD)/libkiln-client.so
	@mkdir -p $(@D)
	@$(LINK) -L$(BUILD) -lkiln-client -Wl,-rpath,'$$ORIGIN/..'

$(BUILD)/tests/compat-%-embed: $(BUILD)/obj/tests/compat/%/embed.o $(BUILD)/libkiln.a
	@mkdir -p $(@D)
	@$(LINK) $(KILN_LIBS)

test-programs: $(foreach release,$(notdir $(wildcard tests/compat/[0-9]*)), \
	$(BUILD)/tests/compat-$(release)-client $(BUILD)/tests/compat-$(release)-embed)
