# The specs under pipelines/ are built in. The folders are prerequisites so that a removal shows.
EMBEDDED_SPECS := $(sort $(wildcard pipelines/*.kiln pipelines/std/*.kiln))
EMBEDDED_SOURCE := $(BUILD)/generated/embedded.c

$(EMBEDDED_SOURCE): compiler/elaborate/embed.sh $(EMBEDDED_SPECS) pipelines pipelines/std
	@mkdir -p $(@D)
	@sh $< $(EMBEDDED_SPECS) > $@

$(BUILD)/libkiln.a: $(call objects,$(EMBEDDED_SOURCE))
