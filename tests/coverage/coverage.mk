# make coverage runs `make test` on a build that counts lines, and reports those that were reached.
COVERAGE := build/coverage
COVERAGE_FOLDERS := runtime compiler daemon config

# kiln-llvm leaves by _exit, which would write no counts.
ifeq ($(BUILD),$(COVERAGE))
$(call objects,$(LLVM_SOURCES)): KILN_CPPFLAGS += -D_exit=exit
endif

.PHONY: coverage coverage-report

coverage:
	@config/packages.sh install build coverage
	@mkdir -p $(COVERAGE)/html && find $(COVERAGE) -name '*.gcda' -delete
	@GCOV_ERROR_FILE=/dev/null $(MAKE) --no-print-directory test BUILD=$(COVERAGE) \
		CFLAGS='-Og -g --coverage'; status=$$?; \
		$(MAKE) --no-print-directory coverage-report && exit $$status

coverage-report:
	@cd $(COVERAGE)/obj && for notes in $$(find $(COVERAGE_FOLDERS) -name '*.gcno'); do \
		test -e $(CURDIR)/$${notes%.gcno}.c || rm $$notes; \
	done
	@gcovr -j $(JOBS) $(COVERAGE)/obj $(COVERAGE_FOLDERS:%=--filter %/) --gcov-ignore-parse-errors \
		--csv $(COVERAGE)/lines.csv --txt $(COVERAGE)/missed.txt \
		--html-details $(COVERAGE)/html/index.html
	@awk -F '[,/]' -v folders='$(COVERAGE_FOLDERS) all' -f tests/coverage/folders.awk $(COVERAGE)/lines.csv
	@echo "$(COVERAGE)/html/index.html shows each line."
